// The steps through one node, whose neurons with slots follow a `Rule`: Relu or Sigmoid. In the
// passes, an item is a chunk of neurons, and has a row of its own for each partial sum.
#pragma once

#include "kernels/dual/relu.hpp"
#include "kernels/dual/sigmoid.hpp"

namespace tessera::kernels::dual {

// A node's slots in one batch.
template <class Rule>
struct Slots {
  Rule rule;
  const Slot* all;
  Strided<float> rows;
  int first_unit;

  template <class V>
  [[nodiscard]] TESSERA_RULE Rows<V> of(int slot, int column) const {
    return rows_at<V>(rows, slot * Rule::rows, column);
  }
  [[nodiscard]] TESSERA_RULE int unit(int slot) const { return first_unit + slot * Rule::units; }
};

// A node's neurons in one pass. `own` and `operand` may be the same rows.
template <class T>
struct Layer {
  const Neuron<T>* neurons;
  int size, chunk;
  Strided<T> own, operand;
  bool accumulates;

  [[nodiscard]] TESSERA_RULE int first(int item) const { return item * chunk; }
  [[nodiscard]] TESSERA_RULE int end(int item) const { return vmin(size, first(item + 1)); }
  template <class V>
  TESSERA_RULE void put(Strided<T> rows, int neuron, int column, V value) const {
    T* to = rows.row(neuron) + column;
    store(to, accumulates ? load<V>(to) + value : value);
  }
};

template <class V, class T>
TESSERA_RULE void add_part(Strided<T> parts, int item, int kind, int column, V value) {
  T* to = parts.row(item * PartRow::count + kind) + column;
  store(to, load<V>(to) + value);
}

// Unpacks the records. This step has an item for each slot.
template <class Rule>
struct LoadSlots {
  Slots<Rule> slots;
  const Column* columns;
  Strided<const Unit> records;

  template <class V>
  TESSERA_RULE void run(int slot, int first) const {
    const Slot root = slots.all[slot];
    const Rows<V> own = slots.template of<V>(slot, first);
    const int unit = slots.unit(slot);
    for (int lane = 0; lane < Lanes<V>::count; ++lane) {
      const Column& column = columns[first + lane];
      slots.rule.load(root, own, records.row(column.record) + unit,
                      column.unit == unit ? column.is_upper : -1, lane);
    }
    slots.rule.prepare(root, own);
  }
};

// Packs a record for each of `count` columns, which the list names. It has an item for each slot.
template <class Rule>
struct SaveSlots {
  Slots<Rule> slots;
  const float* is_best;
  const int* list;
  int count;
  Strided<Unit> records;

  template <class V>
  TESSERA_RULE void run(int slot, int first) const {
    for (int place = first; place < first + Lanes<V>::count && place < count; ++place) {
      const int column = list[place];
      slots.rule.save(slots.template of<float>(slot, column), is_best[column] != 0,
                      records.row(place) + slots.unit(slot));
    }
  }
};

// The backward pass that only chooses.
template <class Rule>
struct Pull {
  using Number = float;

  Layer<float> layer;
  Slots<Rule> slots;
  Strided<float> parts;
  bool measures;

  template <class V>
  TESSERA_RULE void run(int item, int column) const {
    V constant{}, size{};
    for (int i = layer.first(item); i < layer.end(item); ++i) {
      const Neuron<float> neuron = layer.neurons[i];
      const V factor = load<V>(layer.own.row(i) + column);
      Pulled<V> pulled{factor * splat<V>(neuron.slope), factor * splat<V>(neuron.offset)};
      if (neuron.slot >= 0) {
        const Slot slot = slots.all[neuron.slot];
        pulled = slots.rule.pull(slot, slots.template of<V>(neuron.slot, column), factor);
        size = fmadd(vabs(pulled.coefficient), splat<V>(slot.hi - slot.lo), size);
      }
      constant += fmadd(pulled.coefficient, splat<V>(neuron.bias), pulled.constant);
      layer.put(layer.operand, i, column, pulled.coefficient);
    }
    add_part(parts, item, PartRow::bound, column, constant);
    if (measures) add_part(parts, item, PartRow::dual_size, column, size);
  }
};

// The forward pass, which takes a step of each dual variable on its way.
template <class Rule>
struct Push {
  using Number = float;

  Layer<float> layer;
  Slots<Rule> slots;
  Strided<float> controls;
  float rate, weight;

  template <class V>
  TESSERA_RULE void run(int item, int column) const {
    const Rows<V> control = rows_at<V>(controls, 0, column);
    const Ascent<V> ascent{control[ControlRow::is_best] != V{}, splat<V>(rate),
                           control[ControlRow::dual_step], splat<V>(weight)};
    for (int i = layer.first(item); i < layer.end(item); ++i) {
      const Neuron<float> neuron = layer.neurons[i];
      const V z = load<V>(layer.operand.row(i) + column) + splat<V>(neuron.bias);
      layer.put(layer.own, i, column,
                neuron.slot < 0
                    ? fmadd(splat<V>(neuron.slope), z, splat<V>(neuron.offset))
                    : slots.rule.push(slots.all[neuron.slot],
                                      slots.template of<V>(neuron.slot, column), z, ascent));
    }
  }
};

// The backward pass that is a proof. It also finds the best neuron to split.
template <class Rule>
struct Prove {
  Layer<double> layer;
  const Errors* errors;
  Slots<Rule> slots;
  const float* is_best;
  Strided<double> parts;
  bool chooses;

  template <class V>
  TESSERA_RULE void run(int item, int column) const {
    const Mask<V> takes_last = read<V>(is_best + column) != V{};
    double* scores = parts.row(item * PartRow::count + PartRow::score) + column;
    double* choices = parts.row(item * PartRow::count + PartRow::choice) + column;
    V constant{}, best = load<V>(scores), choice = load<V>(choices);
    for (int i = layer.first(item); i < layer.end(item); ++i) {
      const Neuron<double> neuron = layer.neurons[i];
      const V factor = load<V>(layer.own.row(i) + column);
      Pulled<V> pulled{factor * splat<V>(neuron.slope), factor * splat<V>(neuron.offset)};
      V magnitude = vabs(pulled.coefficient);
      if (neuron.slot >= 0) {
        const Slot slot = slots.all[neuron.slot];
        const Rows<V> own = slots.template of<V>(neuron.slot, column);
        pulled = slots.rule.prove(slot, own, factor, takes_last, magnitude);
        if (chooses) {
          const Gain<V> gain = slots.rule.gain(slot, own, factor);
          const V score = fmadd(vabs(factor), fmadd(gain.convex, splat<V>(0.01), gain.concave),
                                gain.convex * splat<V>(0x1p-200));
          const V code = splat<V>(2 * slots.unit(neuron.slot));
          choice = score > best ? (gain.concave > V{} ? code + splat<V>(1) : code) : choice;
          best = vmax(score, best);
        }
      }
      constant +=
          fmadd(pulled.coefficient, splat<V>(neuron.bias), pulled.constant) -
          fmadd(magnitude, splat<V>(errors[i].operand), vabs(factor) * splat<V>(errors[i].own));
      layer.put(layer.operand, i, column, pulled.coefficient);
    }
    add_part(parts, item, PartRow::bound, column, constant);
    store(scores, best);
    store(choices, choice);
  }
};

}  // namespace tessera::kernels::dual
