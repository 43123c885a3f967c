in vec3 position_cm;
in vec2 uv;
out vec3 point_cm;
out vec2 texel;

void main() {
    gl_Position = projected(position_cm);
    point_cm = position_cm;
    texel = uv;
}
