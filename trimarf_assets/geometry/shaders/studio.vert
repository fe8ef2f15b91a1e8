#version 330 core

layout(location = 0) in vec3 position;
#ifdef NORMAL_LOC
layout(location = NORMAL_LOC) in vec3 normal;
out vec3 view_normal;
#endif
#ifdef UV0_LOC
layout(location = UV0_LOC) in vec2 uv0;
out vec4 uvs;
#endif
#ifdef UV1_LOC
layout(location = UV1_LOC) in vec2 uv1;
#endif
#ifdef TINT_LOC
layout(location = TINT_LOC) in vec4 tint;
out vec4 vertex_color;
#endif

uniform mat4 V;
uniform mat4 P;
uniform float point_size;
uniform float push;  // How much farther these faces are drawn than they are. 0 leaves it to their normals.

out vec3 view_position;

void main() {
    vec4 seen = V * vec4(position, 1.0);
    view_position = seen.xyz;
#ifdef NORMAL_LOC
    view_normal = mat3(V) * normal;
    // Both sides of a face are drawn, so of two faces back to back the one that looks away must yield.
    if (push == 0.0 && dot(view_normal, seen.xyz) > 0.0) seen.xyz *= 1.00005;
#endif
    if (push > 0.0) seen.xyz *= push;
#ifdef UV1_LOC
    uvs = vec4(uv0, uv1);
#else
#ifdef UV0_LOC
    uvs = uv0.xyxy;
#endif
#endif
#ifdef TINT_LOC
    vertex_color = tint;
#endif
    gl_Position = P * seen;
    gl_PointSize = point_size;
}
