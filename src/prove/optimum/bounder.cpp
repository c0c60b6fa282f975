#include "prove/optimum/bounder.hpp"

#include "bounds/crown.hpp"
#include "bounds/evaluator.hpp"
#include "ir/graph_builder.hpp"
#include "kernels/optimum/decide.hpp"
#include "kernels/optimum/passes.hpp"

namespace tessera::prove::optimum {
namespace {

namespace steps = kernels::optimum;
using kernels::Buffer;
using steps::BoxBatch;
using steps::PlaneRow;
using steps::ResultRow;

BoxBatch layout_of(const Block& block, const Inequality* inequalities, const Side* sides) {
  return {nullptr,
          lanes,
          block.variables(),
          static_cast<int>(block.inequalities.size()),
          std::max(static_cast<int>(block.instructions.size()), block.variables()),
          inequalities,
          sides,
          HUGE_VAL};
}

// The last box fills the padded columns.
void write_sides(verify::Boxes boxes, const BoxBatch& batch) {
  for (int column = 0; column < batch.columns; ++column) {
    const verify::Box box = boxes[std::min<std::size_t>(column, boxes.size() - 1)];
    const auto to = batch.at<double>(batch.tape_row(), column);
    for (int i = 0; i < batch.variables; ++i) {
      to.set(2 * i, box.side(i).lo);
      to.set(2 * i + 1, box.side(i).hi);
    }
  }
}

class TapeBounder final : public Bounder {
 public:
  TapeBounder(const Block& block, const kernels::Device& device)
      : block_(block),
        device_(device),
        instructions_(device, block.instructions),
        starts_(device, block.starts),
        order_(device, block.order),
        inequalities_(device, block.inequalities),
        sides_(device, block.sides),
        code_{instructions_.data(), starts_.data(), order_.data()},
        batch_(layout_of(block, inequalities_.data(), sides_.data())) {}

  BoxBatch bound(verify::Boxes boxes, double cutoff) override {
    resize(kernels::padded_columns(static_cast<int>(boxes.size())), cutoff);
    BoxBatch here = batch_;
    const std::size_t first = std::size_t{1} * batch_.tape_row() * batch_.columns,
                      size = std::size_t{2} * batch_.variables * batch_.columns;
    if (device_.gpu) here.memory = room_in(staged_, {}, first + size).data;
    write_sides(boxes, here);
    if (device_.gpu)
      device_.copy(memory_.view().slice(first, size), staged_.view().slice(first, size));
    using enum steps::Evaluate::Mode;
    run(steps::Evaluate{batch_, code_, fresh});
    run(steps::Differentiate{batch_, code_, false});
    for (int turn = 0; turn < 2; ++turn) {
      run(steps::Evaluate{batch_, code_, confines});
      run(steps::Contract{batch_, code_});
    }
    run(steps::Linearise{batch_, code_});
    run(steps::Decide{batch_});
    run(steps::Evaluate{batch_, code_, probes});
    if (device_.gpu) device_.copy(staged_.view(), memory_.view().slice(0, first + size));
    return here;
  }

  void evaluate(const Numbers& points, Numbers& values) override {
    resize(lanes, HUGE_VAL);
    double* tape = batch_.at<double>(batch_.tape_row(), 0).data;
    for (std::size_t row = 0; row < std::size_t{2} * batch_.variables; ++row)
      std::copy_n(&points[row / 2 * lanes], lanes, tape + row * lanes);
    run(steps::Evaluate{batch_, code_, steps::Evaluate::Mode::fresh});
    values.clear();
    for (const Inequality& own : block_.inequalities) {
      const double* root = tape + std::ptrdiff_t{2} * lanes * code_.root(own.output).step;
      for (int lane = 0; lane < lanes; ++lane)
        values.push_back(batch_.at<double>(0, lane)[ResultRow::partial] != 0
                             ? NAN
                             : own.sign * (root[lane] / 2 + root[lanes + lane] / 2));
    }
  }

  void gradients(const Numbers& weights, Numbers& slopes) override {
    for (int j = 0; j < batch_.count; ++j)
      std::copy_n(&weights[std::size_t{lanes} * j], lanes,
                  batch_.at<double>(batch_.plane_row(j) + PlaneRow::is_open, 0).data);
    run(steps::Differentiate{batch_, code_, true});
    const double* found = batch_.at<double>(batch_.scores_row(), 0).data;
    slopes.assign(found, found + std::ptrdiff_t{lanes} * batch_.variables);
  }

  double proved_value(const Numbers& point) override {
    resize(lanes, HUGE_VAL);
    std::fill_n(batch_.memory, lanes * ResultRow::probe, 0.0);
    for (int i = 0; i < batch_.variables; ++i)
      std::fill_n(batch_.at<double>(ResultRow::probe + i, 0).data, lanes, point[i]);
    run(steps::Evaluate{batch_, code_, steps::Evaluate::Mode::probes});
    return batch_.at<double>(0, 0)[ResultRow::value];
  }

  [[nodiscard]] double box_cost() const override {
    return 30.0 * static_cast<double>(batch_.length + block_.order.size()) +
           20.0 * batch_.variables *
               (batch_.count + batch_.program_rows() * batch_.program_rows()) +
           300;
  }
  [[nodiscard]] double point_cost() const override {
    return 30.0 * static_cast<double>(block_.order.size()) + 60.0 * batch_.variables + 300;
  }
  [[nodiscard]] std::size_t words_per_box() const override { return batch_.rows(); }

 private:
  void resize(int columns, double cutoff) {
    batch_.columns = columns;
    batch_.cutoff = cutoff;
    batch_.memory = room_in(memory_, device_, words_per_box() * columns).data;
  }

  template <class Step>
  void run(const Step& step) const {
    for_each_column(device_, 1, batch_.columns, step);
  }

  const Block& block_;
  kernels::Device device_;
  Buffer<kernels::Instruction<double>> instructions_;
  Buffer<int> starts_, order_;
  Buffer<Inequality> inequalities_;
  Buffer<Side> sides_;
  steps::Code code_;
  BoxBatch batch_;
  Buffer<double> memory_, staged_;
};

// The planes come from the device, and the host decides the boxes.
class GraphBounder final : public Bounder {
 public:
  GraphBounder(const Block& block, const Graph& graph, const kernels::Device& device)
      : block_(block),
        graph_(std::make_shared<const DeviceGraph>(device, graph, DeviceGraph::Use::bounds)),
        crown_(graph_, Crown::Slopes::adaptive, block.variables()),
        evaluator_(graph_),
        batch_(layout_of(block, block.inequalities.data(), block.sides.data())) {}

  BoxBatch bound(verify::Boxes boxes, double cutoff) override {
    const int count = static_cast<int>(boxes.size());
    batch_.columns = kernels::padded_columns(count);
    batch_.cutoff = cutoff;
    batch_.memory = room_in(memory_, {}, std::size_t{1} * batch_.rows() * batch_.columns).data;
    write_sides(boxes, batch_);
    find_planes(count);
    for (int column = 0; column < batch_.columns; ++column) take_planes(column, column < count);
    for_each_column(kernels::Device{1, graph_->device.isa}, 1, batch_.columns,
                    steps::Decide{batch_});
    evaluator_.evaluate({batch_.at<double>(ResultRow::probe, 0).data,
                         std::size_t{1} * batch_.variables * batch_.columns},
                        batch_.columns, outputs_);
    for (int column = 0; column < count; ++column) {
      const auto results = batch_.at<double>(0, column);
      const auto holds = [&](const Inequality& own) {
        return own.sign * outputs_[std::size_t{1} * own.output * batch_.columns + column] <=
               own.inner;
      };
      const bool is_feasible =
          results[ResultRow::is_closed] == 0 &&
          std::all_of(block_.inequalities.begin() + 1, block_.inequalities.end(), holds);
      results.set(ResultRow::value, is_feasible ? outputs_[column] : HUGE_VAL);
    }
    return batch_;
  }

  void evaluate(const Numbers& points, Numbers& values) override {
    evaluator_.evaluate(points, lanes, outputs_, true);
    values.clear();
    for (const Inequality& own : block_.inequalities) {
      for (int lane = 0; lane < lanes; ++lane)
        values.push_back(own.sign * outputs_[own.output * lanes + lane]);
    }
  }

  void gradients(const Numbers& weights, Numbers& slopes) override {
    Numbers own(outputs_.size());
    for (std::size_t at = 0; at < weights.size(); ++at) {
      const Inequality& inequality = block_.inequalities[at / lanes];
      own[std::size_t{lanes} * inequality.output + at % lanes] += inequality.sign * weights[at];
    }
    evaluator_.gradients(own, slopes);
  }

  double proved_value(const Numbers& point) override {
    const Constants outputs = tessera::evaluate(graph_->graph, Constants(point));
    for (const Inequality& own : block_.inequalities) {
      const Enclosed range = steps::signed_by(own.sign, outputs[own.output]);
      if (is_empty(range) || (own.output > 0 && !(range.hi <= own.inner))) return HUGE_VAL;
    }
    return outputs[0].hi;
  }

  [[nodiscard]] double box_cost() const override {
    return crown_.operations(batch_.count) / 10 + 100.0 * batch_.variables * batch_.count + 1000;
  }
  [[nodiscard]] double point_cost() const override {
    return 2 * graph_->graph.cost() + 60.0 * batch_.variables + 2000;
  }
  [[nodiscard]] std::size_t words_per_box() const override {
    return batch_.rows() + crown_.words_per_box() + evaluator_.words_per_point() +
           std::size_t{2} * batch_.count * crown_.plane_words();
  }

 private:
  void find_planes(int count) {
    using kernels::graph::SideRow;
    const kernels::Device& device = graph_->device;
    const Crown::Batch own{
        room_in(crown_memory_, device, crown_.words_per_box() * batch_.columns).data, count};
    kernels::graph::Neurons sides = crown_.sides(own);
    planes_.resize(std::size_t{1} * batch_.variables * sides.rows * batch_.columns);
    sides.data = planes_.data();
    for (int i = 0; i < batch_.variables; ++i) {
      std::copy_n(batch_.at<double>(batch_.tape_row() + 2 * i, 0).data, batch_.columns,
                  sides.at(i, SideRow::lo));
      std::copy_n(batch_.at<double>(batch_.tape_row() + 2 * i + 1, 0).data, batch_.columns,
                  sides.at(i, SideRow::hi));
      std::fill_n(sides.at(i, SideRow::variable), batch_.columns, i);
    }
    device.copy(crown_memory_.view(), host_view(planes_));
    const int objectives = count * batch_.count, padded = kernels::padded_columns(objectives);
    std::vector<std::int64_t> list(std::size_t{2} * padded);
    for (int at = 0; at < objectives; ++at) {
      const Inequality& inequality = block_.inequalities[at % batch_.count];
      list[at] = at / batch_.count;
      list[padded + at] = 2 * inequality.output + (inequality.sign > 0 ? 0 : 1);
    }
    std::int64_t* listed = upload_to(list_, device, list);
    planes_.resize(std::size_t{1} * objectives * crown_.plane_words());
    const View<double> found = room_in(found_, device, planes_.size());
    crown_.relax(own);
    crown_.bound(own, {listed, listed + padded}, objectives, found.data);
    device.copy(host_view(planes_), found);
  }

  void take_planes(int column, bool is_live) {
    using kernels::graph::PlaneWord;
    const int n = batch_.variables;
    const auto results = batch_.at<double>(0, column),
               scores = batch_.at<double>(batch_.scores_row(), column),
               sides = batch_.at<double>(batch_.tape_row(), column);
    double lower = is_live ? -HUGE_VAL : HUGE_VAL;
    for (int i = 0; i < n; ++i) scores.set(i, 0);
    for (int j = 0; is_live && j < batch_.count; ++j) {
      const double* from =
          &planes_[(std::size_t{1} * column * batch_.count + j) * crown_.plane_words()];
      const auto to = batch_.at<double>(batch_.plane_row(j), column);
      double thickness = from[PlaneWord::unexplained], reach = kernels::Format<double>::speck;
      for (int i = 0; i < n; ++i) {
        thickness += from[PlaneWord::slopes + n + i];
        reach += std::abs(from[PlaneWord::slopes + i]);
      }
      // What no side explains goes to the widest.
      for (int i = 0; i < n; ++i) {
        const double width = (sides[2 * i + 1] - sides[2 * i]) /
                             (block_.sides[i].outer.hi - block_.sides[i].outer.lo);
        const double effect =
            from[PlaneWord::slopes + n + i] + from[PlaneWord::unexplained] * width / n;
        const double score = (std::abs(from[PlaneWord::slopes + i]) + effect) / (reach + thickness);
        to.set(PlaneRow::slopes + i, from[PlaneWord::slopes + i]);
        to.set(PlaneRow::slopes + n + i, effect);
        scores.set(i, scores[i] + (std::isfinite(score) ? score : width));
      }
      to.set(PlaneRow::is_open, 1);
      to.set(PlaneRow::least, from[PlaneWord::least]);
      to.set(PlaneRow::constant, from[PlaneWord::constant]);
      to.set(PlaneRow::thickness, thickness);
      if (j == 0) lower = kernels::vmax(from[PlaneWord::least], lower);
      if (j > 0 && from[PlaneWord::least] > block_.inequalities[j].outer) lower = HUGE_VAL;
    }
    results.set(ResultRow::is_closed, lower >= batch_.cutoff ? 1 : 0);
    results.set(ResultRow::lower, lower);
    results.set(ResultRow::floor, std::max(lower, batch_.cutoff));
  }

  const Block& block_;
  std::shared_ptr<const DeviceGraph> graph_;
  Crown crown_;
  Evaluator evaluator_;
  BoxBatch batch_;
  Buffer<double> memory_, crown_memory_, found_;
  Buffer<std::int64_t> list_;
  Numbers planes_, outputs_;
};

}  // namespace

std::unique_ptr<Bounder> Bounder::of(const Block& block, const kernels::Device& device) {
  if (block.graph) return std::make_unique<GraphBounder>(block, *block.graph, device);
  return std::make_unique<TapeBounder>(block, device);
}

}  // namespace tessera::prove::optimum
