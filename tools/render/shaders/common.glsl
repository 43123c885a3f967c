// Shared by every shader. Positions are in cm and, like the lights' directions, in the head frame.
uniform mat4 to_clip;
uniform vec3 camera_cm;
uniform vec3 up;
uniform vec3 ambient;
uniform vec3 light_directions[3];
uniform vec3 light_colours[3];
uniform vec2 light_sizes[3];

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
