// Builds every step over a graph for the file that includes this one.
#pragma once

#include "kernels/device/column_step.hpp"
#include "kernels/graph/batch.hpp"
#include "kernels/graph/evaluate.hpp"

TESSERA_COLUMN_STEP(graph::BeginInput);
TESSERA_COLUMN_STEP(graph::SumRanges);
TESSERA_COLUMN_STEP(graph::FinishSum);
TESSERA_COLUMN_STEP(graph::RelaxRelu);
TESSERA_COLUMN_STEP(graph::RelaxProduct);
TESSERA_COLUMN_STEP(graph::RelaxCurve);
TESSERA_COLUMN_STEP(graph::ListLooseNeurons);
TESSERA_COLUMN_STEP(graph::BeginPass);
TESSERA_COLUMN_STEP(graph::Substitute<0>);
TESSERA_COLUMN_STEP(graph::Substitute<1>);
TESSERA_COLUMN_STEP(graph::Substitute<2>);
TESSERA_COLUMN_STEP(graph::SumEffects);
TESSERA_COLUMN_STEP(graph::EndPass);
TESSERA_COLUMN_STEP(graph::ReadSides<float>);
TESSERA_COLUMN_STEP(graph::ReadSides<double>);
TESSERA_COLUMN_STEP(graph::WriteBounds<float>);
TESSERA_COLUMN_STEP(graph::WriteBounds<double>);
TESSERA_COLUMN_STEP(graph::FillBiases);
TESSERA_COLUMN_STEP(graph::ApplyKink);
TESSERA_COLUMN_STEP(graph::ApplyCurve);
TESSERA_COLUMN_STEP(graph::PullGradient);
