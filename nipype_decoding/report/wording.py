"""The fixed sentences and references of the methods text."""

CONFOUNDS = {
    "motion": "six motion parameters",
    "motion24": "24 motion terms",
    "wm_csf": "white matter and CSF signals",
    "global_signal": "the global signal",
    "compcor": "up to six anatomical CompCor components",
    "scrub": "each high-motion volume",
}
_WINDOW = "the volumes from {start:g} to {end:g} s after each onset, cleaned of confounds and drift"
SAMPLES = {
    "run-wise": "For each target, one pattern was estimated per class and run.",
    "exemplar": "Each exemplar's pattern was its fixed-effects t-value over all runs.",
    "lsa": (
        "Each trial's pattern came from one model with a regressor per trial (Mumford et al., "
        "2012)."
    ),
    "lss": "Each trial's pattern came from a model of its own (Mumford et al., 2012).",
    "volumes": f"Patterns were {_WINDOW}.",
    "window": f"Each pattern was the mean of {_WINDOW}.",
    "spatiotemporal": f"Each pattern joined {_WINDOW}.",
}
RT_MODELS = {
    "additive": (
        "The additive RT model had one more regressor, whose height was the reaction time "
        "(Woolgar et al., 2014)."
    ),
    "modulating": (
        "In the modulating RT model each trial lasted its reaction time (Woolgar et al., 2014)."
    ),
}
_FLIPS = (
    "The results of {count} participants were tested against chance, one-sided, with {drawn} "
    "sign flips."
)
_SOME = (
    "A significant accuracy shows that some people have the effect, not that most do (Allefeld "
    "et al., 2016)."
)
_FDR = (
    "The false discovery rate was held at 0.05 in each map or time course (Benjamini and Hochberg, "
    "1995), so about that share of the significant voxels may be false."
)
_CLUSTERS = "A significant cluster holds an effect somewhere, not in each of its voxels."
GROUP_TESTS = {
    "max-t": [
        _FLIPS,
        "The maximum t controlled the family-wise error over all locations and bins of each "
        "analysis (Nichols and Holmes, 2002).",
        _SOME,
    ],
    "cluster-mass": [
        _FLIPS,
        "Clusters were formed at p < {cluster_threshold_p:g}, and the largest mass "
        "controlled the family-wise error (Nichols and Holmes, 2002).",
        _CLUSTERS,
        _SOME,
    ],
    "tfce": [
        _FLIPS,
        "The largest threshold-free cluster enhancement score controlled the family-wise "
        "error (Smith and Nichols, 2009).",
        _CLUSTERS,
        _SOME,
    ],
    "t-fdr": [
        "The results of {count} participants were tested against chance with one-sided t-tests.",
        _FDR,
        _SOME,
    ],
    "signed-rank": [
        "The results of {count} participants were tested against chance with one-sided "
        "signed-rank tests.",
        "With few participants its smallest p may not pass the correction, unless the effect "
        "covers much of the map.",
        _FDR,
        _SOME,
    ],
    "stelzer": [
        "Group means of {count} participants' own permutation maps gave each voxel's "
        "threshold (p < {cluster_threshold_p:g}) "
        "and the null distribution of the largest cluster (Stelzer et al., 2013).",
        _CLUSTERS,
        _SOME,
    ],
    "prevalence": [
        "The minimum over {count} participants was compared with up to {n_permutations:,} "
        "combinations of their own permutation "
        "maps (Allefeld et al., 2016).",
        "The corrected p shows that someone has the effect, and the prevalence bound that at "
        "least that share of people does.",
    ],
}
REFERENCES = {
    "Allefeld et al., 2016": (
        "Allefeld C, Görgen K, Haynes JD (2016). Valid population inference for "
        "information-based imaging. NeuroImage 141:378-392."
    ),
    "Benjamini and Hochberg, 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate. Journal of the "
        "Royal Statistical Society B 57:289-300."
    ),
    "Bode, 2010": (
        "Bode S (2010). From stimuli to motor responses: decoding rules and decision mechanisms "
        "in the human brain. MPI Series in Human Cognitive and Brain Sciences 123."
    ),
    "Cortes and Vapnik, 1995": (
        "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20:273-297."
    ),
    "Esteban et al., 2019": (
        "Esteban O, et al. (2019). fMRIPrep: a robust preprocessing pipeline for functional MRI. "
        "Nature Methods 16:111-116."
    ),
    "Gorgolewski et al., 2011": (
        "Gorgolewski K, et al. (2011). Nipype: a flexible, lightweight and extensible "
        "neuroimaging data processing framework in Python. Frontiers in Neuroinformatics 5:13."
    ),
    "Grootswagers et al., 2018": (
        "Grootswagers T, Cichy RM, Carlson TA (2018). Finding decodable information that can be "
        "read out in behaviour. NeuroImage 179:252-262."
    ),
    "Kriegeskorte et al., 2006": (
        "Kriegeskorte N, Goebel R, Bandettini P (2006). Information-based functional brain "
        "mapping. PNAS 103:3863-3868."
    ),
    "Mumford et al., 2012": (
        "Mumford JA, Turner BO, Ashby FG, Poldrack RA (2012). Deconvolving BOLD activation in "
        "event-related designs for multivoxel pattern classification analyses. NeuroImage "
        "59:2636-2643."
    ),
    "Nichols and Holmes, 2002": (
        "Nichols TE, Holmes AP (2002). Nonparametric permutation tests for functional "
        "neuroimaging: a primer with examples. Human Brain Mapping 15:1-25."
    ),
    "Nichols et al., 2005": (
        "Nichols T, Brett M, Andersson J, Wager T, Poline JB (2005). Valid conjunction inference "
        "with the minimum statistic. NeuroImage 25:653-660."
    ),
    "Smith and Nichols, 2009": (
        "Smith SM, Nichols TE (2009). Threshold-free cluster enhancement. NeuroImage 44:83-98."
    ),
    "Stelzer et al., 2013": (
        "Stelzer J, Chen Y, Turner R (2013). Statistical inference and multiple testing "
        "correction in classification-based multi-voxel pattern analysis. NeuroImage 65:69-82."
    ),
    "Walther et al., 2009": (
        "Walther DB, Caddigan E, Fei-Fei L, Beck DM (2009). Natural scene categories revealed in "
        "distributed patterns of activity in the human brain. Journal of Neuroscience "
        "29:10573-10581."
    ),
    "Woolgar et al., 2014": (
        "Woolgar A, Golland P, Bode S (2014). Coping with confounds in multivoxel pattern "
        "analysis: what should we do about reaction time differences? NeuroImage 98:506-512."
    ),
}
