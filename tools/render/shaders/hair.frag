// Brows and lashes: one colour, with a texture for how much of it covers the skin.
uniform sampler2D opacity;
uniform vec3 hair_colour;
uniform float density;

in vec2 texel;
out vec4 colour;

void main() {
    float cover = min(density * texture(opacity, texel).r, 0.96);
    vec3 arriving = ambient + 0.5 * (light_colours[0] + light_colours[1] + light_colours[2]);
    colour = cover * vec4(encode(hair_colour * arriving), 1.0);
}
