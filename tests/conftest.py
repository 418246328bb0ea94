import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("MARKOVIA_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real data sets: set MARKOVIA_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def sp500_returns(data_dir):
    """Daily log returns, as fractions."""
    return np.diff(np.log(pd.read_csv(data_dir / "finance/sp500.csv.gz")["Adj Close"].to_numpy()))


@pytest.fixture(scope="session")
def earthquakes(data_dir):
    return np.loadtxt(data_dir / "textbook/earthquakes.txt")
