// Drawn on the cavity behind the lids: traces each ray to the eyeball, and through the cornea to the iris.
uniform vec3 centre_cm;
uniform mat3 eye_to_head;
uniform vec4 lid_curves[2];
uniform float horizon[5];
uniform vec3 radii_cm;  // eyeball, iris, pupil
uniform vec3 iris_colour;
uniform vec3 sclera_colour;
uniform float lid_shadow;

in vec3 point_cm;
out vec4 colour;

const float CORNEA_RADIUS_CM = 0.78;
const float CORNEA_INDEX = 1.376;
const float IRIS_BEHIND_LIMBUS_CM = 0.06;

// Distance along a ray to a sphere at the origin, or to its closest approach.
float reach(vec3 start, vec3 ray, float radius) {
    float along = -dot(start, ray);
    return along - sqrt(max(radius * radius - dot(start, start) + along * along, 0.0));
}

vec3 iris(vec2 at_cm) {
    float radius = length(at_cm);
    float angle = atan(at_cm.y, at_cm.x);
    float fibres = 1.0 + 0.15 * sin(13.0 * angle) + 0.12 * sin(5.0 * angle + 9.0 * radius);
    float dark_ring = 1.0 - 0.6 * smoothstep(0.72, 1.0, radius / radii_cm.y);
    vec3 tissue = iris_colour * fibres * dark_ring;
    return mix(vec3(0.004), tissue, smoothstep(-0.02, 0.02, radius - radii_cm.z));
}

void main() {
    // In the eye's own frame, where it looks along -z.
    vec3 view = normalize(point_cm - camera_cm);
    vec3 ray = view * eye_to_head;
    vec3 start = (point_cm - centre_cm) * eye_to_head;
    float limbus_z = -sqrt(radii_cm.x * radii_cm.x - radii_cm.y * radii_cm.y);
    vec3 cornea_cm = vec3(0, 0, limbus_z + sqrt(CORNEA_RADIUS_CM * CORNEA_RADIUS_CM - radii_cm.y * radii_cm.y));

    float to_globe = reach(start, ray, radii_cm.x);
    float to_cornea = reach(start - cornea_cm, ray, CORNEA_RADIUS_CM);
    bool on_cornea = to_cornea < to_globe && length(start + to_cornea * ray - cornea_cm) < CORNEA_RADIUS_CM + 1e-3;
    vec3 hit = start + (on_cornea ? to_cornea : to_globe) * ray;
    vec3 surface = normalize(on_cornea ? hit - cornea_cm : hit);

    vec3 bent = refract(ray, normalize(hit - cornea_cm), 1.0 / CORNEA_INDEX);
    vec3 on_iris = hit + bent * (limbus_z + IRIS_BEHIND_LIMBUS_CM - hit.z) / max(bent.z, 0.1);
    // The sclera overlaps the cornea more above and below than at the sides.
    float clear = (1.0 - smoothstep(-0.05, 0.04, length(hit.xy * vec2(1.0, 1.05)) - radii_cm.y)) * step(hit.z, 0.0);

    vec3 at_cm = eye_to_head * hit;
    vec3 sclera = sclera_colour * mix(vec3(1.0), vec3(0.85, 0.58, 0.55), smoothstep(0.7, 1.25, abs(at_cm.x)));
    vec3 albedo = mix(sclera, iris(on_iris.xy), clear);

    vec4 powers = vec4(1.0, at_cm.x, at_cm.x * at_cm.x, at_cm.x * at_cm.x * at_cm.x);
    float below_upper_cm = at_cm.y - dot(lid_curves[0], powers);
    float above_lower_cm = dot(lid_curves[1], powers) - at_cm.y;
    float crevice = mix(1.0 - lid_shadow, 1.0, smoothstep(-0.05, 0.45, below_upper_cm));
    crevice *= mix(0.7, 1.0, smoothstep(-0.05, 0.15, above_lower_cm));

    vec3 normal = normalize(at_cm);
    vec3 diffuse = sky(normal) * (1.0 - 0.95 * horizon[0]);
    vec4 waves = vec4(horizon[1], horizon[2], horizon[3], horizon[4]);
    vec3 visible;
    for (int i = 0; i < 3; i++) {
        vec3 towards = light_directions[i];
        float shadow_cm = -0.45 * towards.y / max(-towards.z, 0.2);
        visible[i] = unshadowed(towards, horizon[0], waves) * smoothstep(-0.15, 0.15, below_upper_cm - shadow_cm);
        diffuse += light_colours[i] * (visible[i] * max(0.25 + 0.75 * dot(normal, towards), 0.0) + 0.07);
    }
    vec3 glint = 0.025 * mirrored(reflect(view, eye_to_head * surface), 0.1, visible) * mix(0.5, 1.0, clear);
    colour = vec4(encode((albedo * diffuse + glint) * crevice), 1.0);
}
