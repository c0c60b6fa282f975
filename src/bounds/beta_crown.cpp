#include "bounds/beta_crown.hpp"

#include <cfloat>
#include <utility>

#include "kernels/dual/ends.hpp"

namespace tessera {
namespace {

namespace dual = kernels::dual;

// A pass takes a node in at most so many chunks, of at least so many neurons.
constexpr int max_chunks = 256, min_chunk = 16;

// The steps of the dual variables begin at this length. The weights of a term's constraints take a
// share of them, and less once those differ by under this share of the objective's range.
constexpr float first_rate = 0.8F, constraint_rate = 0.25F, constraint_softness = 0.03F;
// The least weight of a forward pass in the mean of the neurons' values.
constexpr float min_pass_weight = 0.15F;

int chunk_of(int size) { return std::max(min_chunk, (size + max_chunks - 1) / max_chunks); }
int chunks_of(int size) { return (size + chunk_of(size) - 1) / chunk_of(size); }

int rows_per_slot(const Graph::Node& node) {
  return is_sigmoid(node) ? int{dual::Sigmoid::rows} : int{dual::Relu::rows};
}

float single(double value) {
  return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

}  // namespace

void DeviceLayers::update(const RelaxedGraph& relaxed, Graph::Id last) {
  const kernels::Device& device = graph_->device;
  for (Graph::Id id = 0; id <= last; ++id) {
    const RelaxedGraph::Node& source = relaxed.node(id);
    Node& own = nodes_[id];
    if (std::exchange(own.revision, source.revision) == source.revision) continue;
    own.layers.resize(source.layers.size());
    own.slots = static_cast<int>(source.layers[0].slots.size());
    own.is_merged = source.is_merged;
    for (std::size_t k = 0; k < source.layers.size(); ++k) {
      const RelaxedGraph::Layer& layer = source.layers[k];
      std::vector<dual::Neuron<float>> near;
      near.reserve(layer.neurons.size());
      for (const dual::Neuron<double>& one : layer.neurons)
        near.push_back({single(one.slope), single(one.bias), single(one.offset), one.slot});
      own.has_biases = std::ranges::any_of(near, [](const auto& one) { return one.bias != 0; });
      upload_to(own.layers[k].near, device, near);
      upload_to(own.layers[k].exact, device, layer.neurons);
      upload_to(own.layers[k].errors, device, layer.errors);
      upload_to(own.layers[k].slots, device, layer.slots);
    }
  }
}

// The passes over one batch.
class BetaCrown::Run {
 public:
  explicit Run(BetaCrown& owner, const volatile int* halt = nullptr)
      : owner_(owner),
        batch_(owner.batch_),
        graph_(owner.layers_.graph()),
        nodes_(graph_.graph.nodes),
        device_(graph_.device),
        columns_(owner.columns_),
        halt_(halt),
        is_needed_(batch_.node + 1) {
    int row =
        nodes_[0].size + dual::ControlRow::count + batch_.constraints_each * dual::Objective::rows;
    int unit = batch_.constraints_each;
    for (Graph::Id id = 0; id <= batch_.node; ++id) {
      const int slots = owner.layers_.node(id).slots;
      places_.push_back({row, unit});
      row += slots * rows_per_slot(nodes_[id]);
      unit += slots * (is_sigmoid(nodes_[id]) ? dual::Sigmoid::units : dual::Relu::units);
      slots_ += slots;
      items_ = std::max(items_, chunks_of(nodes_[id].size));
    }
    is_needed_[batch_.node] = true;
    for (Graph::Id id = batch_.node; id > 0; --id) {
      for (const Graph::Id source : nodes_[id].sources())
        is_needed_[source] = is_needed_[source] || is_needed_[id];
    }
    room_in(owner.rows_, device_, std::size_t{1} * row * columns_);
    room_in(owner.work_, device_,
            std::size_t{1} * (graph_.slots + items_ * dual::PartRow::count) * columns_);
  }

  void load() const {
    const kernels::Strided<const Unit> records = this->records();
    each(1, dual::LoadObjective{objective(), owner_.choices_.data(), records, controls()});
    for (Graph::Id id = 1; id <= batch_.node; ++id) {
      with_slots(id, [&]<class Rule>(const dual::Slots<Rule>& slots) {
        each(owner_.layers_.node(id).slots,
             dual::LoadSlots<Rule>{slots, owner_.choices_.data(), records});
      });
    }
  }

  void optimise() const {
    clear_parts<float>();
    float rate = first_rate;
    const float decay = 1 - batch_.decay / static_cast<float>(batch_.iterations);
    for (int iteration = 0; !is_halted(); ++iteration, rate *= decay) {
      // Near the best bound the coefficients may cancel, which one step undoes.
      const bool measures = iteration < 2;
      pull<float>(measures);
      each(1, dual::EndPull{objective(), parts<float>(), controls(), items_, iteration == 0,
                            measures, static_cast<float>(std::max(slots_, 1)),
                            static_cast<float>(nodes_[0].size)});
      if (iteration == batch_.iterations) return;
      if (device_.gpu) check_interrupt();
      push(iteration, rate);
    }
  }

  void prove() const {
    clear_parts<double>();
    pull<double>(false);
    if (!is_halted())
      each(1,
           dual::EndProof{objective(), is_best(), parts<double>(), items_, owner_.found_.data()});
  }

  void save(int count) const {
    const int* list = owner_.list_.data();
    const int padded = kernels::padded_columns(count);
    for_each_column(device_, batch_.constraints_each, padded,
                    dual::SaveObjective{objective(), is_best(), list, count, records()});
    for (Graph::Id id = 1; id <= batch_.node; ++id) {
      with_slots(id, [&]<class Rule>(const dual::Slots<Rule>& slots) {
        for_each_column(device_, owner_.layers_.node(id).slots, padded,
                        dual::SaveSlots<Rule>{slots, is_best(), list, count, records()});
      });
    }
  }

 private:
  struct Place {
    int row, unit;  // the first of a node's slots
  };

  [[nodiscard]] bool is_halted() const { return halt_ != nullptr && *halt_ != 0; }
  template <class Step>
  void each(int items, const Step& step) const {
    for_each_column(device_, items, columns_, step);
  }

  // The rows of floats begin with the solution.
  [[nodiscard]] kernels::Strided<float> rows(int first) const {
    return {owner_.rows_.data() + std::ptrdiff_t{first} * columns_, columns_};
  }
  [[nodiscard]] kernels::Strided<float> controls() const { return rows(nodes_[0].size); }
  [[nodiscard]] const float* is_best() const { return controls().row(dual::ControlRow::is_best); }
  [[nodiscard]] dual::Objective objective() const {
    return {owner_.constraints_.data(), batch_.constraints_each,
            rows(nodes_[0].size + dual::ControlRow::count)};
  }
  [[nodiscard]] kernels::Strided<Unit> records() const {
    return {owner_.records_.data(), static_cast<std::ptrdiff_t>(batch_.record_pitch)};
  }

  // Both precisions take turns in the same memory.
  template <class T>
  [[nodiscard]] kernels::Strided<T> work(int first) const {
    return {reinterpret_cast<T*>(owner_.work_.data()) + std::ptrdiff_t{first} * columns_, columns_};
  }
  template <class T>
  [[nodiscard]] kernels::Strided<T> values(Graph::Id id) const {
    return work<T>(graph_.nodes[id].slot);
  }
  template <class T>
  [[nodiscard]] kernels::Strided<T> parts() const {
    return work<T>(graph_.slots);
  }
  template <class T>
  void clear(kernels::Strided<T> first, int count) const {
    device_.zero(View<T>{first.data, std::size_t{1} * count * columns_, device_.place()});
  }
  template <class T>
  void clear_parts() const {
    clear(parts<T>(), items_ * dual::PartRow::count);
  }

  template <class Visit>
  void with_slots(Graph::Id id, const Visit& visit) const {
    const Graph::Node& node = nodes_[id];
    const dual::Slot* all = owner_.layers_.node(id).layers[0].slots.data();
    const auto [row, unit] = places_[id];
    const double leak = node.function.parameter.lo;
    if (!is_sigmoid(node))
      return visit(dual::Slots<dual::Relu>{{leak, static_cast<float>(leak)}, all, rows(row), unit});
    const dual::Sigmoid rule =
        node.applies(kernels::Op::tanh) ? dual::Sigmoid{2, 0} : dual::Sigmoid{1, 0.5F};
    visit(dual::Slots<dual::Sigmoid>{rule, all, rows(row), unit});
  }

  template <class T>
  [[nodiscard]] dual::Layer<T> layer(Graph::Id id, std::size_t k, bool accumulates) const {
    const Graph::Node& node = nodes_[id];
    const DeviceLayers::Layer& own = owner_.layers_.node(id).layers[k];
    return {std::get<const dual::Neuron<T>*>(
                std::pair<const dual::Neuron<float>*, const dual::Neuron<double>*>(
                    own.near.data(), own.exact.data())),
            node.size,
            chunk_of(node.size),
            values<T>(id),
            values<T>(node.operands.empty() ? id : node.operands[k]),
            accumulates};
  }

  // A sum needs no layer of its own if a function has its biases, or if only its rounding counts.
  [[nodiscard]] std::size_t layers_of(Graph::Id id, bool is_proof) const {
    const DeviceLayers::Node& own = owner_.layers_.node(id);
    if (!nodes_[id].is_sum()) return own.layers.size();
    return (own.is_merged && id != batch_.node) || !(is_proof || own.has_biases) ? 0 : 1;
  }

  template <class T>
  void pull(bool measures) const {
    constexpr bool is_proof = std::is_same_v<T, double>;
    each(nodes_[batch_.node].size, dual::Seed<T>{objective(), is_best(), values<T>(batch_.node)});
    std::vector<char> is_reached(batch_.node + 1);
    const auto reach = [&](Graph::Id id) { return std::exchange(is_reached[id], 1) != 0; };
    for (Graph::Id id = batch_.node; id > 0 && !is_halted(); --id) {
      if (!is_needed_[id]) continue;
      const Graph::Node& node = nodes_[id];
      for (std::size_t k = 0; k < layers_of(id, is_proof); ++k) {
        const dual::Layer<T> own = layer<T>(id, k, !node.is_sum() && reach(node.operands[k]));
        with_slots(id, [&]<class Rule>(const dual::Slots<Rule>& slots) {
          if constexpr (is_proof) {
            each(chunks_of(node.size),
                 dual::Prove<Rule>{own, owner_.layers_.node(id).layers[k].errors.data(), slots,
                                   is_best(), parts<T>(), batch_.chooses});
          } else {
            each(chunks_of(node.size), dual::Pull<Rule>{own, slots, parts<T>(), measures});
          }
        });
      }
      for (const DeviceGraph::Term& term : graph_.nodes[id].terms) {
        if constexpr (is_proof) {
          term.backward.multiply(device_, DeviceGraph::weights, values<T>(id),
                                 values<T>(term.source), columns_, reach(term.source));
        } else {
          term.backward.multiply(device_, values<T>(id), values<T>(term.source), columns_,
                                 reach(term.source));
        }
      }
    }
    if (!is_needed_[0]) clear(values<T>(0), nodes_[0].size);
    each(chunks_of(nodes_[0].size),
         dual::PullInputs<T>{layer<T>(0, 0, false), owner_.layers_.node(0).layers[0].errors.data(),
                             parts<T>(), measures});
  }

  void push(int iteration, float rate) const {
    const float weight = std::max(1 / static_cast<float>(iteration + 1), min_pass_weight);
    each(nodes_[0].size, dual::PushInputs{layer<float>(0, 0, false), rows(0), controls(),
                                          iteration == 0, batch_.input_rate * rate / first_rate});
    for (Graph::Id id = 1; id <= batch_.node && !is_halted(); ++id) {
      // Only several constraints have any use for the values of a last sum.
      if (!is_needed_[id] ||
          (id == batch_.node && nodes_[id].is_sum() && batch_.constraints_each == 1))
        continue;
      const std::vector<DeviceGraph::Term>& terms = graph_.nodes[id].terms;
      if (nodes_[id].is_sum() && terms.empty()) clear(values<float>(id), nodes_[id].size);
      for (const DeviceGraph::Term& term : terms)
        term.forward.multiply(device_, values<float>(term.source), values<float>(id), columns_,
                              &term != terms.data());
      for (std::size_t k = 0; k < layers_of(id, false); ++k) {
        with_slots(id, [&]<class Rule>(const dual::Slots<Rule>& slots) {
          each(chunks_of(nodes_[id].size),
               dual::Push<Rule>{layer<float>(id, k, k > 0), slots, controls(), rate, weight});
        });
      }
    }
    each(1,
         dual::EndPush{objective(), controls(), values<float>(batch_.node), rate * constraint_rate,
                       constraint_softness * static_cast<float>(slots_)});
  }

  BetaCrown& owner_;
  const Batch& batch_;
  const DeviceGraph& graph_;
  const std::vector<Graph::Node>& nodes_;
  const kernels::Device& device_;
  int columns_;
  const volatile int* halt_;
  std::vector<bool> is_needed_;
  std::vector<Place> places_;
  int slots_ = 0, items_ = 0;
};

std::size_t BetaCrown::bytes_per_column(const RelaxedGraph& relaxed, const Batch& batch) {
  const Graph& graph = relaxed.graph().graph;
  std::size_t floats = graph.inputs() + dual::ControlRow::count + batch.record_pitch + 16 +
                       std::size_t{1} * batch.constraints_each * (dual::Objective::rows + 4);
  int items = 0;
  for (Graph::Id id = 0; id <= batch.node; ++id) {
    floats += relaxed.node(id).layers[0].slots.size() * rows_per_slot(graph.nodes[id]);
    items = std::max(items, chunks_of(graph.nodes[id].size));
  }
  return sizeof(float) * floats +
         sizeof(double) * (relaxed.graph().slots + std::size_t{1} * items * dual::PartRow::count);
}

const std::vector<dual::Result>& BetaCrown::bound(Batch batch, const volatile int* halt) {
  const kernels::Device& device = layers_.graph().device;
  const std::size_t count = batch.columns.size();
  batch_ = std::move(batch);
  columns_ = static_cast<int>((count + dual::block - 1) / dual::block * dual::block);
  batch_.columns.resize(columns_, batch_.columns[0]);
  batch_.constraints.resize(std::size_t{1} * columns_ * batch_.constraints_each,
                            batch_.constraints[0]);
  room_in(records_, device, columns_ * batch_.record_pitch);
  upload_to(records_, device, batch_.records);
  upload_to(choices_, device, batch_.columns);
  upload_to(constraints_, device, batch_.constraints);
  const View<dual::Result> found = room_in(found_, device, columns_).slice(0, count);
  const Run run(*this, halt);
  run.load();
  if (batch_.iterations > 0) run.optimise();
  run.prove();
  results_.resize(count);
  device.copy(host_view(results_), found);
  return results_;
}

void BetaCrown::save(const std::vector<int>& columns, std::span<Unit> records) {
  if (columns.empty()) return;
  const kernels::Device& device = layers_.graph().device;
  upload_to(list_, device, columns);
  Run(*this).save(static_cast<int>(columns.size()));
  device.copy(host_view(records), records_.view().slice(0, records.size()));
}

std::vector<float> BetaCrown::solutions() const {
  return layers_.graph().device.download(
      rows_.view().slice(0, std::size_t{1} * layers_.graph().graph.inputs() * columns_));
}

}  // namespace tessera
