# For `python -m benchmarks.editing`. The objects and their labels are those of held_out.csv.
# Both lists were written from the labels alone, before any edit was made or any mapping trained.
edits:
  "0b449170": make the seat red
  "456fd420": make the legs black
  "4e560f3b": paint the backrest blue
  "f93547c8": make the seat green leather
  "14654a81": make the top marble
  "c3b6d6d6": make the legs white
  "a60c56c3": make the shade yellow
  "4c12e9c6": make the base gold
  "b535b552": make the pot blue
  "47b201b8": turn the leaves orange
  "3f05be50": make the cushions purple
  "9952aeac": make the blanket green
  "6c4f7e3f": make the wheels gold
  "476c9b70": make the seat brown leather
  "31ff94ad": make the cap red
  "61fd5fab": make the handle wooden
  "bcb91565": make the canopy pink
  "17a7e591": make his shirt red
  "75823aa9": paint the doors light blue
  "e4065649": make it silver
# Each prompt, with the labels that fit it.
prompts:
  something red to sit on: chair|stool|couch|sofa|bench
  somewhere to sleep: bed|couch|sofa|tatami
  something to keep food cold: fridge|refrigerator
  something to put out flames: extinguisher
  something that tells the time: clock|watch
  something to write with: ^pen$|pencil|marker
  something to keep the rain off: umbrella
  something to wear on your feet: shoes?$|bootie|slippers
  something to play music on: piano$|guitar|keyboard|headphones|earbuds
  something to light up a dark room: lamp|light$|lantern
  somewhere to throw rubbish: trash|sharps
  something to cut paper with: scissors
  something that flies: biplane|helicopter|drone
  something to ride to work: bike|scooter|^car$|truck
  something to heat up leftovers: microwave|oven|stove|cooktop
  somewhere to wash your hands: sink|basin|vanity
  something to take pictures with: camera|iphone
  something to keep a room warm: radiator|air conditioner
  something to cool you down in summer: fan$|air conditioner
  somewhere to hang your clothes: wardrobe|locker|hall entrance
  something to eat: bread|cake|hot dog|butter
  something to drink from: cup$|glass$|bottle|tumbler
  something green that grows: plant|cactus|flower|orchids
  something that purrs: ^cat$
  something for a child to cuddle: teddy
  something to carry your things on a trip: suitcase|backpack|purse
  something to protect your eyes from the sun: sunglasses|umbrella
  something to measure length: ruler
  something to tidy your hair: comb
  something to dry yourself with: towel
  something to listen to songs in private: headphones|earbuds
  something to hit a ball with: bat$|racket
  somewhere to eat dinner: ^table( with.*)?$|oak table
  something to get to the upper floor: staircase
  something to check for a fever: thermometer
  something to browse the internet on: laptop|computer$|terminal|iphone
  somewhere for letters to arrive: mailbox
  something to make a hot morning drink: coffee (brewer|maker)
  something to move soil around the garden: wheelbarrow
  something to read: book stack
  something to flip pancakes: spatula
  something with eight legs: spider
  something that lays eggs: chicken|turtle
  something that makes you smell nice: perfume|flacon|cosmetics
  somewhere for an infant to nap: baby bed
  something to lift heavy loads in a warehouse: fork lift
  something you open to enter a house: ^door
  somewhere to store novels: bookcase|shel(f|ves)
  something a teacher draws on in class: whiteboard
  something to play video games with: game (console|controller)|laptop|desktop computer
