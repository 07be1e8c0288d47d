"""Each diagnostic's findings as a section."""

from fastsim.evaluation.diagnostics.options import Finding
from fastsim.evaluation.report.plots import hub_plot, weight_plot
from fastsim.evaluation.report.section import Section, tidy
from fastsim.evaluation.report.verdicts import verdicts

# The title, and the text, into which a finding's facts go.
_WORDING = {
    "frequency": (
        "Word frequency",
        "Frequency comes from {source}. R² is the share of the variance in the cosines of "
        "random pairs that the two words' frequencies explain by themselves; beside it are the "
        "mean cosines within the common and the rare third of the words, and across the two. The "
        "bands divide each task's pairs into thirds by the frequency rank of the rarer word.",
    ),
    "hubs": (
        "Hubs",
        "A hub is among the {k} nearest of many words, and an antihub of none. Each "
        "store is searched within its commonest words, up to {words:,}, by {source}. "
        "Skewness and the Robin Hood index are 0 when all words are neighbours equally often. The "
        "exponent is that of the frequency law: above 0, words lie near others of like frequency "
        "(their {law_k} nearest, or a tenth of a small vocabulary). "
        "CSLS discounts each cosine by how crowded the two words' neighbourhoods are; its change "
        "has an interval and an uncorrected p.",
    ),
    "senses": (
        "Word senses",
        "SCWS rates pairs of words in sentences. AvgSim and MaxSim take the mean and the largest "
        "cosine between the two words' senses. AvgSimC weighs the senses by how well they fit the "
        "{window} words on either side, and MaxSimC takes the best fitting. A store with one "
        "vector for each word gets the context-free score.",
    ),
    "analogies": (
        "Analogy controls",
        "For a : a* :: b : ?, only-b answers with b's nearest neighbour, ignore-a with the word "
        "nearest to a* + b, and add-opposite subtracts the offset. What they get right needed no "
        "analogy. Reversed asks a* : a :: b* : ?. Unconstrained is 3CosAdd with the three given "
        "words allowed as answers. PairDirection compares the offsets' directions, and 3CosAvg "
        "adds the mean offset of the section's other pairs.",
    ),
    "qvec": (
        "QVEC",
        "The features are the shares of each word's uses in SemCor's 41 noun and verb supersenses. "
        "QVEC sums each dimension's best correlation with a feature, and changes if the space is "
        "rotated. QVEC-CCA, given as the mean and the largest canonical correlation, does not. "
        "Both rise with the number of dimensions and depend on which words are known.",
    ),
    "probe": (
        "Linear probe",
        "Logistic regression predicts the labels of {name} from each text's mean word vector; "
        "{tested:,} texts are {how}. Majority is the accuracy of always giving the commonest "
        "label, and coverage is the share of tokens that the store knows.",
    ),
    "downstream": (
        "Intrinsic against downstream scores",
        "Each row correlates the stores' scores on a task, on the items that they all know, with "
        "their downstream scores. Agreement is the share of pairs of stores that both order alike. "
        "The p-value is a two-sided permutation test of Spearman's rho, then Holm-corrected.",
    ),
    "luce": (
        "Association as a choice",
        "Luce's rule gives each response a share of a cue's total similarity: max(cos, 0) "
        "(clipped, which has no temperature), exp(cos / T) (exponential), or that times the "
        "response's general pull (biased). T and the pull come from the dev cues of the USF norms, "
        "and the figures from the test cues. Overlap is the probability that the model and people "
        "share, from 0 to 1, and Spearman compares the two over the links that people gave.\n\n"
        "Asymmetry correlates the model's ratio P(j|i) / P(i|j) with people's, over the pairs that "
        "are linked both ways. Raw cosines have none: their ratio is always 1.",
    ),
    "metric": (
        "A learned metric",
        "Each dimension of the cosine gets a weight, learned on a task's dev pairs and scored on "
        "its test pairs; the change has an interval and an uncorrected p. Where no "
        "weights did better in cross-validation they all stay 1. Held-out pairs can share words "
        "with those learned from, so the gain on new words may be smaller.",
    ),
}


def diagnostic_section(name: str, finding: Finding) -> Section:
    title, wording = _WORDING[name]
    facts = finding.facts
    text = finding.instead or wording.format(**facts)
    tables = {caption: tidy(table) for caption, table in finding.tables.items() if not table.empty}
    if not facts.get("named", True):
        text += " For a store with senses, name its convention: senses (--senses), such as word#2."
    if len(facts.get("comparisons", ())):
        compared = verdicts(facts["comparisons"])
        text = f"{text}\n\n{compared.text}\n\n{compared.footnote}"
        tables = tables | compared.tables
    plots = [hub_plot(facts["hubs"])] if facts.get("hubs") else []
    plots += [weight_plot(facts["metrics"], facts["stores"])] if facts.get("metrics") else []
    paragraphs = filter(None, [text, " ".join(dict.fromkeys(finding.remarks))])
    return Section(title, "\n\n".join(paragraphs), tables, plots, finding.problems)
