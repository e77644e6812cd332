"""The papers' claims, each as a test over records. A module holds those of one part of the book.

The scores that they read from records are here too, for the chapters.
"""

from collections.abc import Callable

from sedlib.report.claims import five_poolings, max_and_noisy_or, order, talnet, time_aggregation, transfer
from sedlib.report.claims.beyond import (
    best_pooling,
    gap_closed,
    order_closes_two_thirds,
    steady_pooling_leads,
    validation_f1,
)
from sedlib.report.claims.scores import class_f1, counts, covered, frame_f1, score, token_error
from sedlib.report.claims.talnet import table_score
from sedlib.report.claims.time_aggregation import SETS, split_for, tagging_f1
from sedlib.report.claims.transfer import divergence, smear
from sedlib.report.verdicts import Claim

CLAIMS: dict[int, Callable[..., Claim]] = {
    1: max_and_noisy_or.max_learns_phonemes,
    2: max_and_noisy_or.noisy_or_fails_to_localise,
    3: max_and_noisy_or.slat_is_level_with_max,
    4: five_poolings.max_errs_by_misses,
    5: five_poolings.weighted_beat_max,
    6: five_poolings.diffuse_err_by_false_alarms,
    7: five_poolings.linear_localises_best,
    8: five_poolings.attention_flees,
    9: five_poolings.coverage_helps,
    10: five_poolings.balancing_speeds_convergence,
    11: talnet.linear_still_errs_least,
    12: talnet.more_classes_help,
    13: talnet.batch_norm_is_needed,
    14: order.ctc_clusters_its_peaks,
    15: order.ctl_closes_a_third,
    16: order.one_boundary_is_best,
    17: order.product_rule_fails,
    18: order.mil_helps_ctl,
    19: order.scores_collapse,
    20: transfer.gain_fades_with_data,
    21: transfer.recurrence_lowers_divergence,
    22: transfer.upper_layers_smear,
    23: transfer.ctl_still_beats_mil,
    24: time_aggregation.mean_over_frequency_is_worst,
    25: time_aggregation.max_of_means_is_best,
    26: time_aggregation.relu_matches_gated,
}
__all__ = [
    "CLAIMS",
    "SETS",
    "best_pooling",
    "class_f1",
    "counts",
    "covered",
    "divergence",
    "frame_f1",
    "gap_closed",
    "order_closes_two_thirds",
    "score",
    "smear",
    "split_for",
    "steady_pooling_leads",
    "table_score",
    "tagging_f1",
    "token_error",
    "validation_f1",
]
