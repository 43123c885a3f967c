// Drawn on a sheet in front of the eyes and one along each temple. `projected` does the refraction.
uniform vec3 centre_cm;
uniform vec2 half_size_cm;
uniform float squareness;
uniform float rim_cm;
uniform vec3 rim_colour;
uniform vec3 reflectance;
uniform float curvature_per_cm;

in vec3 point_cm;
in vec2 texel;  // x is 1 on a temple
out vec4 colour;

const float SKIN_RADIANCE = 0.12;  // blending follows gamma, so glare is added as it would be over this

void main() {
    vec2 at_cm = vec2(abs(point_cm.x), point_cm.y) - centre_cm.xy;
    vec2 scaled = abs(at_cm) / half_size_cm * vec2(1.0 + 0.05 * at_cm.y, 1.0);
    float radius = pow(pow(scaled.x, squareness) + pow(scaled.y, squareness), 1.0 / squareness);
    float outside_cm = (radius - 1.0) * length(at_cm) / max(radius, 1e-3);
    float edge_cm = max(0.6 * length(fwidth(point_cm.xy)), 0.01);

    float lens = 1.0 - smoothstep(-edge_cm, edge_cm, outside_cm);
    float thickness_cm = rim_cm * (1.0 - 0.25 * at_cm.y / half_size_cm.y);
    float from_bar_cm = abs(at_cm.y + 0.45 * half_size_cm.y) - 0.5 * rim_cm;
    float rim = 1.0 - smoothstep(-edge_cm, edge_cm, min(outside_cm - thickness_cm, from_bar_cm));
    float from_pad = length((vec2(abs(point_cm.x), at_cm.y) - vec2(1.15, 0.2)) / vec2(0.2, 0.45));
    float pad = 0.7 * step(rim_cm, 0.19) * (1.0 - smoothstep(0.6, 1.1, from_pad));  // on wire frames only
    rim = max(max(rim * (1.0 - lens), pad), texel.x);

    vec2 slope = curvature_per_cm * at_cm + vec2(0.06, 0.1);  // lenses wrap round the face and tilt down
    vec3 normal = normalize(vec3(sign(point_cm.x) * slope.x, slope.y, -1.0));
    vec3 seen = mirrored(reflect(normalize(point_cm - camera_cm), normal), 0.04, vec3(1.0));
    vec3 glare = lens * (encode(SKIN_RADIANCE + reflectance * seen) - encode(vec3(SKIN_RADIANCE)));
    float veil = lens * 0.04 + min(min(glare.r, glare.g), glare.b);

    vec3 arriving = ambient + 0.5 * (light_colours[0] + light_colours[1] + light_colours[2]);
    vec3 frame = encode(rim_colour * arriving + 0.002 * seen);
    colour = mix(vec4(glare + 0.3 * veil, veil), vec4(frame, 1.0), rim);
}
