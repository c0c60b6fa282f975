// Weights, early stopping, thresholds and sweeps give one digest, also on a GPU.
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

class Tuning : public Sameness {
 protected:
  Tuning() {
    json("generate classification --rows 3000 --features 6 --noise 0.3 -o rows.csv");
    json("generate classification --rows 900 --features 6 --noise 0.3 -o other.csv");
  }
};

TEST_F(Tuning, GivesOneModelEverywhere) {
  for (const char* learner :
       {"boost --trees 30", "tsetlin --clauses 60 --epochs 9", "mlp --epochs 9 --batch 600",
        "mlp --optimizer lm --hidden 4 --epochs 6"})
    expect_one_digest(std::string("train ") + learner +
                      " rows.csv --class-weights 1=3 --validation-file other.csv --holdout 0.1 "
                      "--patience 2 --metric auc --decision-threshold f1 -o model.h5");
}

TEST_F(Tuning, SweepsGiveOneDigestEverywhere) {
  expect_one_digest(
      "sweep train boost rows.csv --trees 9 --vary max-depth=2,5 --folds 2 -o best.h5");
  expect_one_digest(
      "sweep train mlp rows.csv --epochs 2 --batch 600 --vary hidden=4,8 --folds 2 --team 2");
  expect_one_digest("train tsetlin rows.csv --clauses 20 --epochs 2 --holdout 0.2 --seeds 1:3");
}

TEST_F(Tuning, ASweepGoesOnThroughKills) {
  expect_digest_after_kills(
      "sweep train boost rows.csv --trees 150 --vary max-depth=3,5,7 --folds 3 -o best.h5");
}

}  // namespace
}  // namespace tessera::test
