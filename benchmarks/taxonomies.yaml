# Closed lists for the Sweet Home 3D objects. Each value has a pattern for the catalog's names that belong to it,
# and the rest are `other`. Model-labelled from those names alone. The first pattern that matches counts.
kind:
  seat: &seat (.* )?(arm)?chair( with cushion)?|.*sofa.*|couch|stool|(piano )?bench|puff|(little|wood) bank
  table: &table (?!pool|football)(.* )?(table|desk)|table (on|with) .*
  storage: &storage (?!sink).*cabinet|bookcase|.*shelves|cupboard|wardrobe|locked locker|island extension|.*box(?<!medicine box)(?<!mailbox)(?<!letters box)(?<!flower box)(?<!plant box)(?<!penbox)|crate|barrel|clothes (rack|basket)|wall hanger
  lighting: &lighting .*(lamp|light|lantern)|candle
  bed: &bed (.* )?bed|crib|futon|air mattress|hammock
  appliance: &appliance .*(oven|fridge|freezer|heater|hood|fan|machine|cooker.*)|refrigerator|air conditioning.*|coffee brewer|cooktop|stove|mixer|radiator|deep fryer|furnace|sandwich maker|squeezer|stone grill device|toaster|water cooler|electronic scale
  plant: .*(plant|tree|hedge|maple|pine.*)|acacia|bamboo|bush|cactus|copper beech|cypress|ficus|flowers|flower box|plant box|orchids|peach blossom|poplar
  vehicle: .*(bus|car)|bicycle|biplane|chevrolet|fork lift|motorbike|peugeot.*|renault.*|scooter|seat leon|suv|tricycle|truck|van|yamaha.*
  plumbing: basin|bidet|corner bathtub|island bath|jacuzzi|(double )?vanity|.*faucet|shower.*|sink cabinet|small lavatory|toilets unit|urinal|washbasin
  clothing: bootie|cap|dress|folded clothes|glove|hat|helmet|jacket|mocassin|short|skirt|slippers|sneakers|trousers|woman shoes|glasses|watch
department:
  seating: *seat
  tables: *table
  storage: *storage
  lighting: *lighting
  beds: *bed
  appliances: *appliance
  electronics: apple i.*|camera|reflex camera|cctv|dvd player|headphones|inkjet.*|intercom.*|entry speech unit|joystick|mini stereo|mp3 base|phone|playstation|speaker|stereo amplifier|tablet|.*tv.*|video projector
  decor: vase|frame .*|cuckoo clock|curtain|round carpet|doormat|pottery|old jar|aquarium|tatami
  doors and windows: (?!shower).*\b(door|window).*
  tools: tool|cutting pliers|drill|grinder|hammer|saw|screwdriver|shovel|.*ladder|mower|wheelbarrow|scissors
