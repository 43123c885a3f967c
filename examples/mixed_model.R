# A mixed model of the looks at the target, over participants and items:
#
#   Rscript examples/mixed_model.R rtgaze-demo/analysis/trial_bins.csv
#
# The trials need the variables `condition` and `item`. The table holds only the trials that were kept.

suppressPackageStartupMessages(library(lme4))

bins <- read.csv(commandArgs(trailingOnly = TRUE)[1])
bins <- subset(bins, role == "target" & in_window == 1)
stopifnot(length(unique(bins$model)) == 1)  # if the recordings were processed with several, select one

# Neighbouring bins are not independent, so each trial gives one value: its share of looks in the window.
trials <- aggregate(cbind(looks_s, valid_s) ~ trial_id + participant + item + condition, bins, sum)
trials$share <- trials$looks_s / trials$valid_s

# Participants and items may each differ in their level, and in the size of their effect. If lme4 calls the fit
# singular, the data show too little of one such difference to estimate it.
fit <- lmer(share ~ condition + (1 + condition | participant) + (1 + condition | item), trials)

cat(nrow(trials), "trials\n")
print(round(cbind(coef(summary(fit)), confint(fit, parm = "beta_", method = "Wald")), 4))
