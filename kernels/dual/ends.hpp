// The steps at the two ends of a pass: the constraints that make up the objective, and the inputs.
#pragma once

#include "kernels/dual/neurons.hpp"

namespace tessera::kernels::dual {

// Each constraint has a weight, which is a dual variable too and includes its scale, and a unit at
// the start of a record.
struct Objective {
  enum Row : int { target, limit, scale, weight, best_weight, excess, rows };

  const Constraint* constraints;  // `count` for each column
  int count;
  Strided<float> all;

  template <class V>
  [[nodiscard]] TESSERA_RULE Rows<V> of(int constraint, int column) const {
    return rows_at<V>(all, constraint * rows, column);
  }
};

// This step has one item.
struct LoadObjective {
  Objective objective;
  const Column* columns;
  Strided<const Unit> records;
  Strided<float> controls;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    for (int column = first; column < first + Lanes<V>::count; ++column) {
      rows_at<float>(controls, 0, column).set(ControlRow::is_best, 1);
      for (int k = 0; k < objective.count; ++k) {
        const Constraint one = objective.constraints[std::ptrdiff_t{column} * objective.count + k];
        const Unit unit = records.row(columns[column].record)[k];
        const Rows<float> own = objective.of<float>(k, column);
        const int place = one.target / 2 + 1;
        own.set(Objective::target, static_cast<float>(one.target % 2 == 0 ? place : -place));
        own.set(Objective::limit, static_cast<float>(one.limit));
        own.set(Objective::scale, one.scale);
        own.set(Objective::weight, unit == 0 ? one.scale / static_cast<float>(objective.count)
                                             : __builtin_bit_cast(float, unit & 0x7ffffffeU));
      }
    }
  }
};

// It is as SaveSlots, with an item for each constraint.
struct SaveObjective {
  Objective objective;
  const float* is_best;
  const int* list;
  int count;
  Strided<Unit> records;

  template <class V>
  TESSERA_RULE void run(int k, int first) const {
    for (int place = first; place < first + Lanes<V>::count && place < count; ++place) {
      const int column = list[place];
      const Rows<float> own = objective.of<float>(k, column);
      records.row(place)[k] =
          unit_of(own[is_best[column] != 0 ? Objective::weight : Objective::best_weight]) | 1U;
    }
  }
};

// Writes the objective's coefficients. This step has an item for each neuron of its node.
template <class T>
struct Seed {
  using Number = T;

  Objective objective;
  const float* is_best;
  Strided<T> coefficients;

  template <class V>
  TESSERA_RULE void run(int neuron, int column) const {
    V sum{};
    for (int k = 0; k < objective.count; ++k) {
      const Rows<V> own = objective.of<V>(k, column);
      V weight = own[Objective::weight];
      if constexpr (!is_single<V>)
        weight = read<V>(is_best + column) != V{} ? weight : own[Objective::best_weight];
      const V target = own[Objective::target];
      sum += vabs(target) == splat<V>(neuron + 1) ? flip_by(weight, target) : V{};
    }
    store(coefficients.row(neuron) + column, sum);
  }
};

// Takes each input to the end of its range that its coefficient prefers.
template <class T>
struct PullInputs {
  using Number = T;

  Layer<T> layer;
  const Errors* errors;
  Strided<T> parts;
  bool measures;

  template <class V>
  TESSERA_RULE void run(int item, int column) const {
    V constant{}, size{};
    for (int i = layer.first(item); i < layer.end(item); ++i) {
      const Neuron<T> input = layer.neurons[i];
      const V factor = load<V>(layer.own.row(i) + column);
      constant = fmadd(factor, splat<V>(input.offset), constant);
      size = fmadd(vabs(factor), splat<V>(is_single<V> ? input.slope : input.slope + errors[i].own),
                   size);
    }
    add_part(parts, item, PartRow::bound, column, constant - size);
    if (measures) add_part(parts, item, PartRow::primal_size, column, size);
  }
};

// The point that a forward pass starts from follows the coefficients by degrees, and is then
// extrapolated, as in Chambolle and Pock, "A first-order primal-dual algorithm for convex problems
// with applications to imaging". This step has an item for each input.
struct PushInputs {
  using Number = float;

  Layer<float> layer;
  Strided<float> point, controls;
  bool is_first;
  float rate;

  template <class V>
  TESSERA_RULE void run(int i, int column) const {
    const Neuron<float> input = layer.neurons[i];
    float* own = layer.own.row(i) + column;
    const V one = splat<V>(1);
    const V step = load<V>(own) * splat<V>(input.slope * rate) *
                   load<V>(controls.row(ControlRow::primal_step) + column);
    const V last =
        is_first ? clamped(splat<V>(-4) * step, -one, one) : load<V>(point.row(i) + column);
    const V next = clamped(last - step, -one, one);
    store(point.row(i) + column, next);
    store(own, fmadd(next + (next - last), splat<V>(input.slope), splat<V>(input.offset)));
  }
};

// Ends a backward pass that only chooses, and clears the partial sums. One that measures the
// coefficients sets the lengths of the steps by the largest so far. This step has one item.
struct EndPull {
  using Number = float;

  Objective objective;
  Strided<float> parts, controls;
  int items;
  bool is_first, measures;
  float slots, inputs;  // how many there are

  template <class V>
  [[nodiscard]] TESSERA_RULE V total(int kind, int column) const {
    V sum{};
    for (int item = 0; item < items; ++item)
      sum += load<V>(parts.row(item * PartRow::count + kind) + column);
    for (int item = 0; item < items; ++item)
      store(parts.row(item * PartRow::count + kind) + column, V{});
    return sum;
  }

  template <class V>
  TESSERA_RULE void run(int /*item*/, int column) const {
    const Rows<V> control = rows_at<V>(controls, 0, column);
    V bound = total<V>(PartRow::bound, column);
    for (int k = 0; k < objective.count; ++k) {
      const Rows<V> own = objective.of<V>(k, column);
      bound = fmadd(-own[Objective::weight], own[Objective::limit], bound);
    }
    if (measures) {
      const V dual = total<V>(PartRow::dual_size, column) * splat<V>(0.5),
              primal = total<V>(PartRow::primal_size, column), tiny = splat<V>(1e-30);
      const V dual_step = fmadd(primal, splat<V>(0x1p-6), dual + tiny) / splat<V>(slots),
              primal_step = splat<V>(0.5F * inputs) / fmadd(dual, splat<V>(0x1p-6), primal + tiny);
      control.set(ControlRow::dual_step,
                  is_first ? dual_step : vmax(dual_step, control[ControlRow::dual_step]));
      control.set(ControlRow::primal_step,
                  is_first ? primal_step : vmin(primal_step, control[ControlRow::primal_step]));
    }
    const V best = is_first ? bound : vmax(bound, control[ControlRow::best]);
    control.set(ControlRow::best, best);
    control.set(ControlRow::is_best, is_first || bound >= best ? splat<V>(1) : V{});
  }
};

// Ends a forward pass. Weight moves to the constraints that its values exceed most. This step has
// one item.
struct EndPush {
  using Number = float;

  Objective objective;
  Strided<float> controls;
  Strided<const float> values;
  float rate, softness;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    const Rows<V> control = rows_at<V>(controls, 0, first);
    V mean{}, spread = splat<V>(1e-30), total{};
    for (int k = 0; k < objective.count; ++k) {
      const Rows<V> own = objective.of<V>(k, first);
      own.set(Objective::best_weight, control[ControlRow::is_best] != V{}
                                          ? own[Objective::weight]
                                          : own[Objective::best_weight]);
      if (objective.count == 1) return;
      for (int lane = 0; lane < Lanes<V>::count; ++lane) {
        const float target = own.at(Objective::target)[lane];
        own.at(Objective::excess)[lane] =
            flip_by(values.row(static_cast<int>(vabs(target)) - 1)[first + lane], target) -
            own.at(Objective::limit)[lane];
      }
      mean = fmadd(own[Objective::weight], own[Objective::excess], mean);
      own.set(Objective::excess, own[Objective::excess] * own[Objective::scale]);
    }
    for (int k = 0; k < objective.count; ++k)
      spread = vmax(vabs(objective.of<V>(k, first)[Objective::excess] - mean), spread);
    const V step =
        splat<V>(rate) / fmadd(splat<V>(softness), control[ControlRow::dual_step], spread);
    for (int k = 0; k < objective.count; ++k) {
      const Rows<V> own = objective.of<V>(k, first);
      const V last = own[Objective::weight] / own[Objective::scale];
      const V share =
          vmax(fmadd(step * (last + splat<V>(1.0F / static_cast<float>(objective.count))),
                     own[Objective::excess] - mean, last),
               splat<V>(1e-10));
      own.set(Objective::weight, share);
      total += share;
    }
    for (int k = 0; k < objective.count; ++k) {
      const Rows<V> own = objective.of<V>(k, first);
      own.set(Objective::weight, vmax(own[Objective::weight] / total * own[Objective::scale], V{}));
    }
  }
};

// Ends the pass that is a proof. The limits cover the rounding of their own terms. It has one item.
struct EndProof {
  Objective objective;
  const float* is_best;
  Strided<const double> parts;
  int items;
  Result* results;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    V bounds = splat<V>(-Format<double>::speck), best{}, choices{};
    for (int item = 0; item < items; ++item) {
      const auto part = [&](int kind) {
        return load<V>(parts.row(item * PartRow::count + kind) + first);
      };
      bounds += part(PartRow::bound);
      choices = part(PartRow::score) > best ? part(PartRow::choice) : choices;
      best = vmax(part(PartRow::score), best);
    }
    for (int lane = 0; lane < Lanes<V>::count; ++lane) {
      const int column = first + lane, choice = static_cast<int>(in_lane(choices, lane));
      double bound = in_lane(bounds, lane);
      for (int k = 0; k < objective.count; ++k)
        bound -= objective.of<float>(
                     k, column)[is_best[column] != 0 ? Objective::weight : Objective::best_weight] *
                 objective.constraints[std::ptrdiff_t{column} * objective.count + k].limit;
      results[column] = {
          vabs(bound) < Format<double>::infinity ? bound + 0.0 : -Format<double>::infinity,
          in_lane(best, lane), choice / 2, choice % 2};
    }
  }
};

}  // namespace tessera::kernels::dual
