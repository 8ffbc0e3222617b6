"""A basis of functions of the controls, grouped into terms with prior variances."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from itertools import compress

import numpy as np

from givenz.arrays import ROUNDING, Floats, Ints, Mask, Singles, cap_feature_count
from givenz.dataset.design import ResamplingUnits
from givenz.families.strata import Strata
from givenz.nuisance.smoother.gls import UNWEIGHTED, GLSWeights
from givenz.nuisance.smoother.matrix import AbsorbedBasisMatrix, BasisMatrix, TiedBasisMatrix

# A resource cap on the functions of a refined term.
MAX_REFINED_SIZE = 250
# Tuned on the panel: a refinement multiplies a term's size by up to REFINEMENT, and is skipped if
# the caps allow no more than MIN_REFINEMENT.
REFINEMENT, MIN_REFINEMENT = 3, 1.3


class TermKind(Enum):
    """The distinctions among terms that the fits act on."""

    INTERCEPT = auto()
    # Linear terms and category levels, which the predictor's fit leaves unpenalized.
    LINEAR = auto()
    # Products and the kernel on all controls, which can mask a better term from selection.
    JOINT = auto()
    # Groups that each have their own effect, and so get a category's budget of functions.
    GROUPS = auto()
    SMOOTH = auto()


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """Basis functions (k, n), and g candidate shapes (g, k) of their coefficients' prior variances.

    name: shown to readers. key: distinguishes terms of one name.
    refine: builds the same term with more functions.

    The functions are stored in single precision to halve memory; all sums are in double.
    """

    name: str
    functions: Singles
    prior_variances: Floats
    kind: TermKind = TermKind.SMOOTH
    key: Hashable = None
    refine: Callable[[], SmoothTerm] | None = None

    @classmethod
    def build(
        cls,
        name: str,
        functions: Floats,
        *prior_variances: Floats,
        kind: TermKind = TermKind.SMOOTH,
        key: Hashable = None,
    ) -> SmoothTerm:
        """Center the functions, and scale each prior to a total variance of 1.

        Single-precision functions are centered in place and not copied.
        """
        is_single = functions.dtype == np.float32
        stored = functions if is_single else np.empty(functions.shape, np.float32)
        means = functions.sum(axis=1) / functions.shape[1]
        np.subtract(functions, means[:, None], stored, casting="same_kind")
        variances = np.vecdot(stored, stored).astype(float) / functions.shape[1]
        priors = np.array(prior_variances) if prior_variances else np.ones((1, len(stored)))
        priors = priors / np.maximum(priors @ variances, ROUNDING)[:, None]
        return cls(name, np.asarray(stored), priors, kind, key)

    def with_refinement(self, build: Callable[[int], SmoothTerm]) -> SmoothTerm:
        """Set `refine` to call `build` with a larger size, if the row count allows one."""
        size, n = self.functions.shape
        refined_size = cap_feature_count(min(REFINEMENT * size, n / 2, MAX_REFINED_SIZE), n)
        can_refine = refined_size > MIN_REFINEMENT * size
        return replace(self, refine=partial(build, refined_size)) if can_refine else self


class Basis:
    """Terms, their prior variances (g, m), and the Gram matrix B Q B' for the GLS precision Q.

    cells: groups of rows within which all terms are constant.
    strata: get a free level each. They exclude `cells`.
    term_of_function, term_of_prior: the index of the term that each belongs to.
    """

    def __init__(
        self,
        terms: Sequence[SmoothTerm],
        gls: GLSWeights = UNWEIGHTED,
        cells: ResamplingUnits | None = None,
        strata: Strata | None = None,
    ) -> None:
        self.terms, self.gls, self._strata = tuple(terms), gls, strata
        self._cells = cells = None if strata else cells
        blocks, indices = [term.functions for term in terms], np.arange(len(terms))
        self.matrix: BasisMatrix
        if strata is not None:
            self.matrix = AbsorbedBasisMatrix(blocks, strata, gls.weights)
        else:
            self.matrix = BasisMatrix(blocks) if cells is None else TiedBasisMatrix(blocks, cells)
        self.n, self.size = self.matrix.n, self.matrix.size
        self.sizes = np.array([len(block) for block in blocks])
        self.term_of_function = np.repeat(indices, self.sizes)
        self.term_of_prior = np.repeat(indices, [len(term.prior_variances) for term in terms])
        self.prior_variances = np.zeros((len(self.term_of_prior), self.size))
        priors = np.concatenate([term.prior_variances.ravel() for term in terms])
        self.prior_variances[self.term_of_prior[:, None] == self.term_of_function] = priors
        # Reusable work: the leading block of the Gram matrix, the same basis without whitening, and
        # the basis of the leading terms that are constant within cells.
        self._leading_gram: Floats = np.zeros((0, 0))
        self._unwhitened: Basis | None = None
        self._tied: Basis | None = None

    @cached_property
    def gram(self) -> Floats:
        start, gram = len(self._leading_gram), np.zeros((self.size, self.size))
        if start == self.size:
            return self._leading_gram
        if (whitening := self.gls.whitening) is None:
            gram[start:] = self.matrix.compute_gram(self.gls, start)
        else:
            gram[start:] = self.matrix.compute_whitened_gram(self.gls, start)
            if whitening.is_complement:
                unwhitened = self.reweight(GLSWeights(self.gls.weights))
                gram[start:] = unwhitened.gram[start:] - gram[start:]
        gram[:start, :start], gram[:start, start:] = self._leading_gram, gram[start:, :start].T
        return gram

    def is_kind(self, kind: TermKind) -> Mask:
        """Per term, whether it is of this kind."""
        return np.array([term.kind is kind for term in self.terms])

    def extend(self, terms: Sequence[SmoothTerm], only_controls: bool = True) -> Basis:
        """Return a basis with `terms` appended. `only_controls`: they depend on Z alone."""
        cells = self._cells if only_controls else None
        basis = self._copy_gram_to(Basis([*self.terms, *terms], self.gls, cells, self._strata))
        basis._tied = self if self._cells is not None and cells is None else self._tied
        return basis

    def restrict(self, keep_mask: Mask) -> Basis:
        """Return a basis of the terms in `keep_mask`."""
        basis = Basis(list(compress(self.terms, keep_mask)), self.gls, self._cells, self._strata)
        return self._copy_gram_to(basis, np.flatnonzero(keep_mask[self.term_of_function]))

    def reweight(self, gls: GLSWeights) -> Basis:
        """Return the same terms under other GLS weights."""
        if gls.is_identical(self.gls):
            return self
        unwhitened = self._unwhitened or self
        if not unwhitened.gls.is_identical(GLSWeights(gls.weights)):
            unwhitened = self._copy_with(GLSWeights(gls.weights))
        if gls.whitening is None:
            return unwhitened
        basis = unwhitened._copy_with(gls)
        basis._unwhitened = unwhitened
        return basis

    def _copy_with(self, gls: GLSWeights) -> Basis:
        basis = copy(self)
        vars(basis).pop("gram", None)
        basis.gls, basis._unwhitened, basis._leading_gram = gls, None, np.zeros((0, 0))
        basis.matrix = self.matrix.reweight(gls.weights)
        if self._tied is not None:
            basis._tied = self._tied.reweight(gls)
            basis._leading_gram = basis._tied.gram
        return basis

    def _copy_gram_to(self, basis: Basis, indices: Ints | slice = slice(None)) -> Basis:
        """Pass on the Gram matrices of the functions at `indices`, which come first in `basis`."""
        if self._strata is not None:
            # Absorbing again rounds differently, which a nearly singular system cannot tolerate.
            return basis
        if self._unwhitened is not None:
            basis._unwhitened = basis._copy_with(self._unwhitened.gls)
            self._unwhitened._copy_gram_to(basis._unwhitened, indices)
        basis._leading_gram = self.gram[indices][:, indices]
        return basis


def build_intercept(n: int) -> SmoothTerm:
    """Return the first term of every basis. It has no prior, and so no penalty."""
    return SmoothTerm("mean", np.ones((1, n), np.float32), np.zeros((0, 1)), TermKind.INTERCEPT)
