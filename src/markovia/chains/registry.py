"""Every kind of chain, by the name that model files and `fit` know it by."""

from markovia.data.registry import Registry

CHAINS = Registry(
    {
        "markov_chain": "chains.markov:MarkovChain",
        "higher_order": "chains.higher_order:HigherOrder",
        "logit": "chains.logit:LogitChain",
        "time_varying": "chains.time_varying:TimeVaryingChain",
        "factorial": "chains.factorial:FactorialChain",
        "coupled": "chains.coupled:CoupledChain",
        "semi_markov": "chains.semi_markov:SemiMarkov",
    }
)
