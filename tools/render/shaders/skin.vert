in vec3 position_cm;
in vec3 normal;
in vec2 uv;
in vec4 paint;
in float mean_horizon;
in vec4 horizon_waves;

uniform float gloss;
uniform vec3 socket_tint;
uniform vec3 left_eye_cm;

out vec2 texel;
out vec4 painted;
out vec3 diffuse;
out vec3 shine;

void main() {
    gl_Position = projected(position_cm);
    texel = uv;
    painted = paint;

    vec3 view = normalize(camera_cm - position_cm);
    float open_sky = 1.0 - 0.95 * mean_horizon;
    diffuse = sky(normal) * open_sky;
    shine = 0.15 * diffuse;
    for (int i = 0; i < 3; i++) {
        vec3 towards = light_directions[i];
        vec3 arriving = light_colours[i] * unshadowed(towards, mean_horizon, horizon_waves);
        // Red travels furthest under the skin, so it wraps furthest into the shade.
        vec3 wrap = vec3(0.3, 0.18, 0.15);
        diffuse += arriving * max((dot(normal, towards) + wrap) / (1.0 + wrap), 0.0);
        diffuse += light_colours[i] * vec3(0.07, 0.045, 0.035) * open_sky;
        shine += arriving * pow(max(dot(normal, normalize(towards + view)), 0.0), 18.0);
    }
    vec2 from_eye = (vec2(abs(position_cm.x), position_cm.y) - left_eye_cm.xy) / vec2(1.9, 1.3);
    diffuse *= mix(vec3(1.0), socket_tint, exp(-dot(from_eye, from_eye)));
    shine *= gloss * mix(1.0, min(6.0 * paint.r, 1.0), paint.a);
}
