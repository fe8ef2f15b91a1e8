#version 330 core

// A studio that turns with the camera: a key light, a fill light and a soft surround.
// A matte face in full light shows its own colour, so that no tone curve has to shift it.

in vec3 view_position;
#ifdef NORMAL_LOC
in vec3 view_normal;
#endif
#ifdef UV0_LOC
in vec4 uvs;
#endif
#ifdef TINT_LOC
in vec4 vertex_color;
#endif

uniform vec4 base;
uniform vec4 finish;  // Metallic, roughness, transmission, and how much of the shading is painted in.
uniform vec3 emission;
uniform vec2 alpha_range;
uniform float white_gain;  // What brings the object's white paint up to full white. 0 leaves it alone.
uniform bool only_paint;

// Each map comes with two rows that turn both sets of coordinates, and 1, into its own.
#define MAP(name, u, v, offset) uniform sampler2D name; uniform vec4 u; uniform vec4 v; uniform vec2 offset;
MAP(color_map, color_map_u, color_map_v, color_map_at)
MAP(metal_rough_map, metal_rough_map_u, metal_rough_map_v, metal_rough_map_at)
MAP(normal_map, normal_map_u, normal_map_v, normal_map_at)
MAP(occlusion_map, occlusion_map_u, occlusion_map_v, occlusion_map_at)
MAP(emission_map, emission_map_u, emission_map_v, emission_map_at)
MAP(transmission_map, transmission_map_u, transmission_map_v, transmission_map_at)
MAP(specular_map, specular_map_u, specular_map_v, specular_map_at)
#define PLACE(name) (vec2(dot(name##_u, uvs), dot(name##_v, uvs)) + name##_at)
#define READ(name) texture(name, PLACE(name))

out vec4 pixel;

#ifdef FIXED_LIGHTS
// Views to train on must agree on a surface's colour, so there the lights stand still.
uniform mat4 V;
#define KEY (mat3(V) * vec3(-0.35, 0.8, 0.487))
#define FILL (mat3(V) * vec3(0.7, -0.2, -0.686))
#else
const vec3 KEY = vec3(-0.5, 0.5, 0.707);
const vec3 FILL = vec3(0.76, -0.05, 0.648);
#endif

// Polynomial and square-root fits of the sRGB curves: pow() is slow on a software driver.
vec3 to_linear(vec3 c) {
    return c * (c * (c * 0.305306011 + 0.682171111) + 0.012522878);
}

vec3 to_srgb(vec3 c) {
    vec3 s1 = sqrt(c), s2 = sqrt(s1), s3 = sqrt(s2);
    return max(0.662002687 * s1 + 0.684122060 * s2 - 0.323583601 * s3 - 0.0225411470 * c, min(12.92 * c, 0.04));
}

// What a mirror would show in direction r, blurred by roughness.
float surround(vec3 r, float roughness) {
    float blur = 0.12 + roughness;
    float sky = smoothstep(-blur, blur, r.y + 0.25);
    float softbox = smoothstep(0.75 - blur, 1.0, dot(r, KEY)) + 0.6 * smoothstep(0.85 - blur, 1.0, dot(r, FILL));
    return 0.2 + 0.5 * sky + 0.5 * softbox;
}

void main() {
    vec4 color = base;
#ifdef HAS_COLOR_MAP
    vec4 texel = READ(color_map);
    color *= vec4(to_linear(texel.rgb), texel.a);
#endif
#ifdef TINT_LOC
    color *= vertex_color;
#endif
#ifdef CUTS
    if (color.a < alpha_range.x || color.a >= alpha_range.y) discard;
#endif
#ifdef HAS_SPECULAR_MAP
    color.rgb = max(color.rgb, to_linear(READ(specular_map).rgb) - 0.3);
#endif
    vec3 glow = emission;
#ifdef HAS_EMISSION_MAP
    glow *= to_linear(READ(emission_map).rgb);
#endif

#ifdef NO_FACES
    // Lines and points have no shading, so the far ones are dimmed to show depth.
    float dim = mix(1.0, 0.55, gl_FragCoord.z * finish.w);
    pixel = vec4(to_srgb(clamp(color.rgb * dim + glow, 0.0, 1.0)), 1.0);
#ifdef SURVEY
    pixel = vec4(0.0, 0.0, 0.0, 1.0);
#endif
#else
    vec3 dx = dFdx(view_position), dy = dFdy(view_position);
    vec3 facet = normalize(cross(dx, dy));
    vec3 n = facet;
#ifdef NORMAL_LOC
    // The file's normal, turned to the side that we see. One that is zero, NaN or edgeways is no use.
    vec3 given = normalize(view_normal);
    float agreement = dot(given, facet);
    n = abs(agreement) > 0.05 ? given * sign(agreement) : facet;
#endif
#ifdef SURVEY
    pixel = vec4(0.5 + 0.5 * n, 1.0);
    return;
#endif
#ifdef HAS_NORMAL_MAP
    vec2 place = PLACE(normal_map), du = dFdx(place), dv = dFdy(place);
    vec3 across = cross(dy, n), along = cross(n, dx);
    vec3 tangent = across * du.x + along * dv.x, bitangent = across * du.y + along * dv.y;
    vec3 bump = texture(normal_map, place).xyz * 2.0 - 1.0;
    float scale = inversesqrt(max(max(dot(tangent, tangent), dot(bitangent, bitangent)), 1e-30));
    n = normalize((tangent * bump.x - bitangent * bump.y) * scale + n * max(bump.z, 0.2));
#endif

    float metallic = finish.x, roughness = finish.y;
#ifdef HAS_METAL_ROUGH_MAP
    vec2 mapped = READ(metal_rough_map).bg;
    metallic *= mapped.x;
    roughness *= mapped.y;
#endif
    float open = 1.0;
#ifdef HAS_OCCLUSION_MAP
    open = 0.4 + 0.6 * READ(occlusion_map).r;
#endif

    vec3 eye = normalize(-view_position);
    float facing = clamp(dot(n, eye), 0.0, 1.0);
    float edge = (1.0 - facing) * (1.0 - facing);
    float key = max(dot(n, KEY), 0.0);
    float light = (0.22 + 0.1 * n.y) * open + 0.7 * key + 0.22 * max(dot(n, FILL), 0.0) + 0.1 * facing;
#ifdef FIXED_LIGHTS
    light = 0.4 * open + 0.6 * key + 0.3 * max(dot(n, FILL), 0.0);
#endif
    light = mix(light * (0.5 + 0.5 * open), 1.0, finish.w);

    float painted = 1.0 - metallic * (1.0 - roughness * roughness);  // Silver is not white.
    vec3 paint = color.rgb * painted;
    if (white_gain > 0.0) {
        float least = min(paint.r, min(paint.g, paint.b)), most = max(color.r, max(color.g, color.b));
        float whiteness = smoothstep(0.36, 0.6, least);
        color.rgb *= mix(1.0, min(white_gain, 0.97 / max(most, 0.01)), whiteness);
        // White surfaces light each other's shadows.
        light *= mix(1.0, 1.38 - 0.41 * light, whiteness);
    }

    float width = max(roughness * roughness, 0.05);
    float aligned = max(dot(n, normalize(KEY + eye)), 0.0);
    float lobe = width / (aligned * aligned * (width * width - 1.0) + 1.0);
    float mirrored = surround(2.0 * facing * n - eye, roughness) * open;
    float highlight = min(0.15 * lobe * lobe * key, 12.0);
    // This sheen is all that shows the shape of a black object.
    float sheen = (0.035 + 0.25 * edge * edge * (1.0 - roughness)) * (1.0 - finish.w);
    float gloss = sheen * (0.3 * mirrored + 0.35 * key + highlight);
    vec3 metal = color.rgb * (mix(mirrored, light, 0.25 + 0.6 * roughness) + min(0.25 * highlight, 0.6));
    vec3 shade = mix(color.rgb * light, metal, metallic) + gloss + glow;
    if (only_paint) shade = paint + glow;

    float alpha = 1.0;
#ifdef SEE_THROUGH
    float clear = finish.z * (1.0 - metallic);
#ifdef HAS_TRANSMISSION_MAP
    clear *= READ(transmission_map).r;
#endif
    // Glass is seen by its tint, its frosting, its highlights and its dark rim.
    float tint = 1.0 - min(color.r, min(color.g, color.b));
    float glass = clamp(0.16 + 0.55 * tint + 0.4 * roughness * roughness + 0.7 * edge + gloss, 0.0, 0.92);
    shade *= 1.0 - 0.75 * clear * edge;
    alpha = clamp(color.a, 0.0, 1.0);
#ifndef HAS_COLOR_MAP
    float veil = min(alpha * 20.0, 1.0) * (1.0 - alpha);
    alpha += veil * (0.08 + 0.5 * edge);
    shade *= 1.0 - 0.6 * veil * edge;
#endif
    alpha *= mix(1.0, glass, clear);
#endif
    pixel = vec4(to_srgb(clamp(shade, 0.0, 1.0)), alpha);
#endif
}
