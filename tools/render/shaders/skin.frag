uniform sampler2D skin;
uniform vec3 recolour;

in vec2 texel;
in vec4 painted;
in vec3 diffuse;
in vec3 shine;
out vec4 colour;

void main() {
    vec3 stored = texture(skin, texel).rgb;
    vec3 albedo = mix(stored * stored * recolour, painted.rgb, painted.a);
    colour = vec4(encode(albedo * diffuse + shine), 1.0);
}
