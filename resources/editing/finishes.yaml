# What `trimarf edit` can do without an image editor, besides colours. A key lists the words for one finish.
# A `material` takes the place of the old one. The other entries only adjust it.
wood, wooden, timber: {material: true, color: "#9a6636", roughness: 0.6, grain: wood}
oak: {material: true, color: "#b98a52", roughness: 0.6, grain: wood}
pine, birch, maple, beech, bamboo: {material: true, color: "#d9b682", roughness: 0.6, grain: wood}
walnut: {material: true, color: "#5c3b24", roughness: 0.5, grain: wood}
mahogany, teak: {material: true, color: "#70331d", roughness: 0.45, grain: wood}
gold, golden, gilded: {material: true, color: "#ffcb57", metallic: 1, roughness: 0.28}
brass: {material: true, color: "#e0bc63", metallic: 1, roughness: 0.35}
bronze: {material: true, color: "#b0803f", metallic: 1, roughness: 0.4}
copper: {material: true, color: "#e88b5f", metallic: 1, roughness: 0.3}
silver, chrome, chromed, mirror: {material: true, color: "#eeeff2", metallic: 1, roughness: 0.12}
metal, metallic, steel, stainless steel, aluminium, aluminum: {material: true, color: "#c4c7cc", metallic: 1, roughness: 0.33}
iron, cast iron, wrought iron: {material: true, color: "#55575b", metallic: 1, roughness: 0.55}
rust, rusty, rusted: {material: true, color: "#96491f", roughness: 0.9, grain: blotches}
glass, crystal: {material: true, color: "#d5ebf0", roughness: 0.05, opacity: 0.3}
ice: {material: true, color: "#c4e4f5", roughness: 0.2, opacity: 0.6}
marble: {material: true, color: "#e9e7e2", roughness: 0.2, grain: veins}
stone, granite, concrete, rock: {material: true, color: "#94928c", roughness: 0.9, grain: blotches}
terracotta, clay: {material: true, color: "#bf6844", roughness: 0.9}
porcelain, ceramic: {material: true, color: "#f2f1ec", roughness: 0.15}
leather: {material: true, color: "#6e3f22", roughness: 0.45, grain: pores}
rubber: {material: true, color: "#232323", roughness: 0.9}
denim: {material: true, color: "#3c5a86", roughness: 1, grain: weave}
fabric, cloth, linen, canvas, wool, cotton: {material: true, roughness: 1, grain: weave}
velvet, felt, suede: {material: true, roughness: 1, grain: pores}
plastic: {material: true, roughness: 0.3}
shiny, glossy, polished, lacquered: {roughness: 0.12}
matte, matt, dull, brushed: {roughness: 0.8}
transparent, translucent, see-through, clear: {opacity: 0.35}
dark, darker, deep: {gain: 0.4}
light, lighter, pale, pastel, brighter: {gain: 1.8}
bright, vivid: {}
