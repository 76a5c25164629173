"""How many riffles mix a deck of 52 cards?"""

import markovcore as mc

deck = mc.models.riffle_shuffle(52)
for riffles, distance in enumerate(deck.distance_to_stationarity(10, start=1)):
    print(f"{riffles:2} riffles: {distance:.3f} from random")
print(f"It takes {deck.mixing_time(0.5, start=1)} to come within a half.")
