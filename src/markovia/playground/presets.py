"""The models on the page's menu. Their numbers are made up for teaching."""

import markovia as mk

PRESETS = {
    "weather": mk.HMM(
        state_names=["sunny", "rainy"],
        start=[0.6, 0.4],
        transitions=[[0.85, 0.15], [0.25, 0.75]],
        emissions=mk.Categorical([[0.65, 0.25, 0.1], [0.1, 0.3, 0.6]], symbols=["walk", "shop", "clean"]),
    ),
    "generic": mk.HMM(
        state_names=["S1", "S2", "S3"],
        start=[0.5, 0.3, 0.2],
        transitions=[[0.8, 0.15, 0.05], [0.1, 0.75, 0.15], [0.2, 0.1, 0.7]],
        emissions=mk.Categorical(
            [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]], symbols=["A", "B", "C"]
        ),
    ),
    "casino": mk.HMM(
        state_names=["fair", "loaded"],
        start=[0.5, 0.5],
        transitions=[[0.95, 0.05], [0.1, 0.9]],
        emissions=mk.Categorical([[1 / 6] * 6, [0.1] * 5 + [0.5]], symbols=list("123456")),
    ),
    "speech": mk.HMM(
        state_names=["vowel", "consonant", "silence"],
        start=[0.3, 0.6, 0.1],
        transitions=[[0.15, 0.7, 0.15], [0.6, 0.2, 0.2], [0.25, 0.65, 0.1]],
        emissions=mk.Categorical(
            [
                [0.3, 0.35, 0.25, 0.08, 0, 0, 0, 0.02],
                [0, 0, 0, 0.1, 0.35, 0.25, 0.25, 0.05],
                [0, 0, 0, 0, 0.02, 0, 0.08, 0.9],
            ],
            symbols=list("aeoytns_"),
        ),
    ),
    # Nearly every intron opens with GT and closes with AG.
    "splice": mk.HMM(
        state_names=["exon", "5' G", "5' T", "intron", "3' A", "3' G"],
        start=[1.0, 0, 0, 0, 0, 0],
        transitions=[
            [0.9, 0.1, 0, 0, 0, 0],
            [0, 0, 1.0, 0, 0, 0],
            [0, 0, 0, 1.0, 0, 0],
            [0, 0, 0, 0.9, 0.1, 0],
            [0, 0, 0, 0, 0, 1.0],
            [1.0, 0, 0, 0, 0, 0],
        ],
        emissions=mk.Categorical(
            [
                [0.2, 0.3, 0.3, 0.2],
                [0, 0, 1.0, 0],
                [0, 0.02, 0, 0.98],
                [0.35, 0.1, 0.1, 0.45],
                [1.0, 0, 0, 0],
                [0, 0, 1.0, 0],
            ],
            symbols=list("ACGT"),
        ),
    ),
    # Daily returns, in percent.
    "market": mk.HMM(
        state_names=["calm", "choppy", "crisis"],
        start=[0.6, 0.3, 0.1],
        transitions=[[0.95, 0.04, 0.01], [0.06, 0.9, 0.04], [0.02, 0.1, 0.88]],
        emissions=mk.Gaussian([0.1, 0, -0.6], variances=[0.25, 2, 12]),
    ),
}
