"""Analyse a chain, simulate it, and rank a graph."""

import markovcore as mc

weather = mc.Chain(
    {
        "sun": {"sun": 0.7, "cloud": 0.2, "rain": 0.1},
        "cloud": {"sun": 0.3, "cloud": 0.4, "rain": 0.3},
        "rain": {"sun": 0.2, "cloud": 0.3, "rain": 0.5},
    }
)
print("backend:           ", mc.backend())
print("two days after sun:", weather.step("sun", 2))
print("in the long run:   ", weather.stationary())
print("days until rain:   ", weather.hitting_time("rain"))

print("a week:            ", *weather.simulate("sun", 6, rng=1))
print("1,000 walkers:     ", weather.occupancy("sun", 1000, walkers=1000, rng=1))

links = mc.Edges(["home", "home", "docs", "blog", "shop"], ["docs", "blog", "blog", "home", "blog"])
print("PageRank:          ", mc.pagerank(links))
