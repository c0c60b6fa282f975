// Builds every step of the optimised bounds for the file that includes this one.
#pragma once

#include "kernels/device/column_step.hpp"
#include "kernels/dual/ends.hpp"

#define TESSERA_NEURON_STEPS(Rule)            \
  TESSERA_COLUMN_STEP(dual::LoadSlots<Rule>); \
  TESSERA_COLUMN_STEP(dual::SaveSlots<Rule>); \
  TESSERA_COLUMN_STEP(dual::Pull<Rule>);      \
  TESSERA_COLUMN_STEP(dual::Push<Rule>);      \
  TESSERA_COLUMN_STEP(dual::Prove<Rule>)

TESSERA_NEURON_STEPS(dual::Relu);
TESSERA_NEURON_STEPS(dual::Sigmoid);
TESSERA_COLUMN_STEP(dual::LoadObjective);
TESSERA_COLUMN_STEP(dual::SaveObjective);
TESSERA_COLUMN_STEP(dual::Seed<float>);
TESSERA_COLUMN_STEP(dual::Seed<double>);
TESSERA_COLUMN_STEP(dual::PullInputs<float>);
TESSERA_COLUMN_STEP(dual::PullInputs<double>);
TESSERA_COLUMN_STEP(dual::PushInputs);
TESSERA_COLUMN_STEP(dual::EndPull);
TESSERA_COLUMN_STEP(dual::EndPush);
TESSERA_COLUMN_STEP(dual::EndProof);
