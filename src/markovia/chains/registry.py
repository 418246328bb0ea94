"""Every kind of chain, by the name that model files and `fit` know it by."""

from markovia.data.registry import Registry

CHAINS = Registry(
    {
        "markov_chain": "chains.markov:MarkovChain",
        "higher_order": "chains.higher_order:HigherOrder",
        "semi_markov": "chains.semi_markov:SemiMarkov",
    }
)
