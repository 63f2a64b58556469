"""The works that the docstrings and the methods paragraph cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    authors: str
    year: int
    work: str

    @property
    def cited(self) -> str:
        return f"{self.authors}, {self.year}"

    def __str__(self) -> str:
        return f"{self.authors} ({self.year}). {self.work}."


_JASA = "Journal of the American Statistical Association"
_JMLR = "Journal of Machine Learning Research"
_JRSSB = "Journal of the Royal Statistical Society, Series B"
_NEURIPS = "Advances in Neural Information Processing Systems"

REFERENCES = {
    "glasso": Reference(
        "Friedman, Hastie and Tibshirani",
        2008,
        "Sparse inverse covariance estimation with the graphical lasso. Biostatistics 9, 432–441",
    ),
    "functional": Reference(
        "Qiao, Guo and James", 2019, f"Functional graphical models. {_JASA} 114, 211–222"
    ),
    "grab": Reference(
        "Hosseini and Lee",
        2016,
        f"Learning sparse Gaussian graphical models with overlapping blocks. {_NEURIPS}",
    ),
    "dtrace": Reference(
        "Yuan, Xi, Chen and Deng",
        2017,
        "Differential network analysis via lasso penalized D-trace loss. Biometrika 104, 755–770",
    ),
    "fudge": Reference(
        "Zhao, Wang and Kolar",
        2022,
        "FuDGE: A method to estimate a functional differential graph in a high-dimensional "
        f"setting. {_JMLR} 23(82), 1–82",
    ),
    "joint": Reference(
        "Danaher, Wang and Witten",
        2014,
        "The joint graphical lasso for inverse covariance estimation across multiple classes. "
        f"{_JRSSB} 76, 373–397",
    ),
    "neighbourhoods": Reference(
        "Meinshausen and Bühlmann",
        2006,
        "High-dimensional graphs and variable selection with the lasso. Annals of Statistics 34, "
        "1436–1462",
    ),
    "bh": Reference(
        "Benjamini and Hochberg",
        1995,
        "Controlling the false discovery rate: A practical and powerful approach to multiple "
        f"testing. {_JRSSB} 57, 289–300",
    ),
    "forward": Reference(
        "Benjamini and Gavrilov",
        2009,
        "A simple forward selection procedure based on false discovery rate control. Annals of "
        "Applied Statistics 3, 179–198",
    ),
    "coherence": Reference(
        "Dahlhaus",
        2000,
        "Graphical interaction models for multivariate time series. Metrika 51, 157–172",
    ),
    "ridge_equivalence": Reference(
        "Dobriban and Wager",
        2018,
        "High-dimensional asymptotics of prediction: Ridge regression and classification. Annals "
        "of Statistics 46, 247–279",
    ),
    "nbs": Reference(
        "Zalesky, Fornito and Bullmore",
        2010,
        "Network-based statistic: Identifying differences in brain networks. NeuroImage 53, "
        "1197–1207",
    ),
    "overlap": Reference(
        "Li, Morgan and Zaslavsky",
        2018,
        f"Balancing covariates via propensity score weighting. {_JASA} 113, 390–400",
    ),
    "rotation": Reference("Langsrud", 2005, "Rotation tests. Statistics and Computing 15, 53–60"),
    "cochran": Reference(
        "Cochran",
        1954,
        "The combination of estimates from different experiments. Biometrics 10, 101–129",
    ),
    "em": Reference(
        "Dempster, Laird and Rubin",
        1977,
        f"Maximum likelihood from incomplete data via the EM algorithm. {_JRSSB} 39, 1–38",
    ),
    "stability": Reference(
        "Meinshausen and Bühlmann", 2010, f"Stability selection. {_JRSSB} 72, 417–473"
    ),
    "stars": Reference(
        "Liu, Roeder and Wasserman",
        2010,
        "Stability approach to regularization selection (StARS) for high dimensional graphical "
        f"models. {_NEURIPS}",
    ),
    "ebic": Reference(
        "Foygel and Drton",
        2010,
        f"Extended Bayesian information criteria for Gaussian graphical models. {_NEURIPS}",
    ),
    "latent": Reference(
        "Chandrasekaran, Parrilo and Willsky",
        2012,
        "Latent variable graphical model selection via convex optimization. Annals of Statistics "
        "40, 1935–1967",
    ),
    "nonparanormal": Reference(
        "Liu, Lafferty and Wasserman",
        2009,
        "The nonparanormal: Semiparametric estimation of high dimensional undirected graphs. "
        f"{_JMLR} 10, 2295–2328",
    ),
}
