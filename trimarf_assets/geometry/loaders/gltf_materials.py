"""glTF materials, with the extensions that change what an object looks like."""

import math
from dataclasses import replace

import numpy as np

from trimarf_assets.geometry.loaders.gltf_data import Document, Json, embedded, extension_of
from trimarf_assets.geometry.scene import Material
from trimarf_assets.geometry.textures import Picture, Texture, Wrap

_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_NEAREST = 9728


def materials(document: Document) -> list[Material]:
    pictures = [_picture(document, number, image) for number, image in enumerate(document["images"])]
    return [_material(document, pictures, entry) for entry in document["materials"]]


def _material(document: Document, pictures: list[Picture], entry: Json) -> Material:
    def texture(holder: Json, key: str) -> Texture | None:
        return _texture(document, pictures, holder[key]) if holder.get(key) else None

    pbr = entry.get("pbrMetallicRoughness") or {}
    *color, opacity = pbr.get("baseColorFactor", (1, 1, 1, 1))
    glass = extension_of(entry, "KHR_materials_transmission") or {}
    tint = (extension_of(entry, "KHR_materials_volume") or {}).get("attenuationColor", (1, 1, 1))
    strength = (extension_of(entry, "KHR_materials_emissive_strength") or {}).get("emissiveStrength", 1)
    material = Material(
        color=tuple(np.multiply(color, tint).tolist()),
        opacity=opacity,
        metallic=pbr.get("metallicFactor", 1),
        roughness=pbr.get("roughnessFactor", 1),
        emission=tuple(value * min(strength, 2) for value in entry.get("emissiveFactor", (0, 0, 0))),
        transmission=glass.get("transmissionFactor", 0),
        color_map=texture(pbr, "baseColorTexture"),
        metal_rough_map=texture(pbr, "metallicRoughnessTexture"),
        normal_map=texture(entry, "normalTexture"),
        occlusion_map=texture(entry, "occlusionTexture"),
        emission_map=texture(entry, "emissiveTexture"),
        transmission_map=texture(glass, "transmissionTexture"),
        alpha="blend"
        if entry.get("alphaMode") == "BLEND"
        else "mask"
        if entry.get("alphaMode") == "MASK"
        else "opaque",
        cutoff=entry.get("alphaCutoff", 0.5),
        unlit=extension_of(entry, "KHR_materials_unlit") is not None,
        single_sided=not entry.get("doubleSided"),
        name=entry.get("name") or "",
    )
    if (glossy := extension_of(entry, "KHR_materials_pbrSpecularGlossiness")) is None:
        return material
    *color, opacity = glossy.get("diffuseFactor", (1, 1, 1, 1))
    specular = glossy.get("specularFactor", (1, 1, 1))
    mapped = "specularGlossinessTexture" in glossy
    # In this model a metal has no diffuse colour, and keeps its own in the specular one.
    metal = max(color) < 0.05 and max(specular) > 0.2
    return replace(
        material,
        color=tuple(specular if metal else color),
        opacity=opacity,
        color_map=texture(glossy, "specularGlossinessTexture" if metal else "diffuseTexture"),
        metallic=float(metal),
        roughness=0.5 if mapped else 1 - glossy.get("glossinessFactor", 1),
        metal_rough_map=None,
        specular_map=None if metal or max(specular) < 0.5 else texture(glossy, "specularGlossinessTexture"),
    )


def _texture(document: Document, pictures: list[Picture], use: Json) -> Texture | None:
    entry = document["textures"][use["index"]]
    newer = extension_of(
        entry, "EXT_texture_webp", "KHR_texture_basisu", "EXT_texture_avif", "MSFT_texture_dds"
    )
    if (source := (newer or entry).get("source")) is None:
        return None
    sampler = document["samplers"][entry["sampler"]] if "sampler" in entry else {}
    moved = extension_of(use, "KHR_texture_transform") or {}
    (x, y), (width, height) = moved.get("offset", (0, 0)), moved.get("scale", (1, 1))
    cos, sin = math.cos(moved.get("rotation", 0)), math.sin(moved.get("rotation", 0))
    return Texture(
        pictures[source],
        uv_set=(use | moved).get("texCoord", 0),
        transform=(cos * width, sin * height, x, -sin * width, cos * height, y),
        wrap=(_WRAPS.get(sampler.get("wrapS", 0), "repeat"), _WRAPS.get(sampler.get("wrapT", 0), "repeat")),
        nearest=sampler.get("magFilter") == _NEAREST,
    )


def _picture(document: Document, number: int, image: Json) -> Picture:
    uri = image.get("uri", "")
    if "bufferView" not in image and not uri.startswith("data:"):
        return document.bundle.picture(uri)
    return Picture(
        image.get("name") or f"image {number}",
        lambda: bytes(document.view(image["bufferView"])) if "bufferView" in image else embedded(uri),
        document.bundle.limits,
    )
