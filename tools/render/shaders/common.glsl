// Shared by every shader. Positions are in cm and, like the lights' directions, in the head frame.
uniform mat4 to_clip;
uniform vec3 camera_cm;
uniform vec3 up;
uniform vec3 ambient;
uniform vec3 light_directions[3];
uniform vec3 light_colours[3];
uniform vec2 light_sizes[3];
uniform vec3 lens_cm;  // the centre of the left one
uniform vec2 lens_half_size_cm;
uniform float lens_magnification;

// Where the camera sees a point: what lies behind a spectacle lens is scaled about the lens's centre.
vec4 projected(vec3 point_cm) {
    if (lens_magnification != 1.0 && point_cm.z > lens_cm.z) {
        vec3 centre_cm = lens_cm * vec3(sign(point_cm.x), 1.0, 1.0);
        vec3 image_cm = mix(centre_cm, point_cm, lens_magnification);
        vec2 crossing_cm = mix(image_cm.xy, camera_cm.xy, (lens_cm.z - image_cm.z) / (camera_cm.z - image_cm.z));
        vec2 at = (crossing_cm - centre_cm.xy) / lens_half_size_cm;
        // The mesh is too coarse to break at the rim, so the eye itself is always seen through the lens.
        float off_eye = smoothstep(1.8, 2.6, distance(point_cm, vec3(sign(point_cm.x) * 3.2, 0.0, -0.6)));
        point_cm = mix(image_cm, point_cm, smoothstep(1.0, 1.7, dot(at, at)) * off_eye);
    }
    return to_clip * vec4(point_cm, 1.0);
}

// How much of a light clears the horizon that surface.py describes.
float unshadowed(vec3 towards, float mean_horizon, vec4 waves) {
    vec2 a = normalize(towards.xy + 1e-5);
    float horizon = mean_horizon + dot(waves, vec4(a, a.x * a.x - a.y * a.y, 2.0 * a.x * a.y));
    return smoothstep(-0.3, 0.25, -towards.z - horizon);
}

vec3 sky(vec3 normal) {
    return ambient * (1.0 + 0.45 * dot(normal, up));
}

// What a mirror shows in a direction: each light is a rectangle, brighter the smaller it is.
vec3 mirrored(vec3 direction, float softness, vec3 visible) {
    vec3 seen = sky(direction);
    for (int i = 0; i < 3; i++) {
        vec3 towards = light_directions[i];
        vec3 across = normalize(cross(towards, up));
        vec2 at = vec2(dot(direction, across), dot(direction, cross(across, towards)));
        at = abs(at) / max(dot(direction, towards), 1e-3);
        vec2 inside = 1.0 - smoothstep(light_sizes[i] - softness, light_sizes[i] + softness, at);
        seen += visible[i] * light_colours[i] * inside.x * inside.y * 0.8 / (light_sizes[i].x * light_sizes[i].y);
    }
    return seen;
}

// Gamma, with a shoulder that keeps some detail in highlights.
vec3 encode(vec3 radiance) {
    return pow(radiance * inversesqrt(1.0 + 0.7 * radiance * radiance) + 1e-5, vec3(1.0 / 2.2));
}
