uniform sampler2D skin;
uniform sampler2D grain;
uniform vec3 recolour;
uniform float grain_contrast;
uniform vec2 grain_scale;

in vec2 texel;
in vec4 painted;
in vec3 diffuse;
in vec3 shine;
out vec4 colour;

void main() {
    vec3 stored = texture(skin, texel).rgb;
    vec3 albedo = mix(stored * stored * recolour, painted.rgb, painted.a);
    albedo *= 1.0 + grain_contrast * (texture(grain, texel * grain_scale).r - 0.5);
    colour = vec4(encode(albedo * diffuse + shine), 1.0);
}
