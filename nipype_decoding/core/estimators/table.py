"""The built-in estimators, by name. To add one, write its `Recipe` and list it here."""

from nipype_decoding.core.estimators.lda import LDA
from nipype_decoding.core.estimators.logistic import LOGISTIC
from nipype_decoding.core.estimators.ridge import RIDGE
from nipype_decoding.core.estimators.svm import RBF, SVM
from nipype_decoding.core.estimators.svr import SVR
from nipype_decoding.core.estimators.trees import FOREST

RECIPES = {recipe.name: recipe for recipe in (SVM, LDA, LOGISTIC, RBF, FOREST, RIDGE, SVR)}
