#include "prove/projection.hpp"

#include <fmt/core.h>

#include "core/require.hpp"
#include "kernels/sivia/projection.hpp"
#include "prove/bounding.hpp"

namespace tessera::prove {
namespace {

class Projection final : public Enclosure {
 public:
  Projection(Problem whole, std::vector<bool> is_bound, bool is_universal)
      : whole_(std::move(whole)), is_bound_(std::move(is_bound)), is_universal_(is_universal) {}

  [[nodiscard]] int inputs() const override {
    return static_cast<int>(std::ranges::count(is_bound_, false));
  }
  [[nodiscard]] int outputs() const override { return 1; }
  [[nodiscard]] bool suits_single(const Request& /*request*/) const override { return false; }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<float>> in_single(
      const kernels::Device& /*device*/, const Request& /*request*/) const override {
    throw InputError("--exists and --forall need --precision double");
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<double>> in_double(
      const kernels::Device& device, const Request& request) const override {
    Problem own = whole_;
    kernels::Quantifier quantifier{is_universal_};
    auto given = request.domain.begin();
    for (std::size_t i = 0, side = 0; i < own.inputs.size(); ++i) {
      Variable& variable = own.inputs[i];
      if (!is_bound_[i]) variable = *given++;
      variable.distribution.reset();
      if (variable.is_fixed()) continue;
      quantifier.sides |= is_bound_[i] ? 1U << side : 0;
      quantifier.discrete |= own.is_stepwise || variable.is_integer ? 1U << side : 0;
      ++side;
    }
    own.domain = free_part(own.inputs);
    SearchParameters search;
    search.precision = SearchParameters::Precision::full;
    search.enclosure = SearchParameters::Bounds::linear;
    search.contracts = false;
    search.compile = request.compile;
    return kernels::make_projection_kernel(
        device, plan_in_double(device, own, Settings(search, own)), quantifier);
  }

 private:
  Problem whole_;
  std::vector<bool> is_bound_;  // for each input
  bool is_universal_;
};

}  // namespace

Problem projected(Problem problem, const std::vector<std::string>& names, bool is_universal) {
  const char* flag = is_universal ? "--forall" : "--exists";
  require(problem.unpaved.empty(), fmt::format("{} needs a paving, and {}", flag, problem.unpaved));
  std::vector<bool> is_bound(problem.inputs.size());
  for (const std::string& name : names) {
    bool is_found = false;
    for (std::size_t i = 0; i < is_bound.size(); ++i) {
      if (problem.inputs[i].is_fixed() || !is_named(problem.inputs[i].name, name)) continue;
      is_bound[i] = is_found = true;
    }
    require(is_found, fmt::format("{}: there is no variable {} with a range; they are {}", flag,
                                  quoted_text(name), some_of(names_of(problem.domain))));
  }
  Problem projection = problem;
  projection.unprojected = std::exchange(projection.inputs, {});
  for (std::size_t i = 0; i < is_bound.size(); ++i) {
    if (!is_bound[i]) projection.inputs.push_back(problem.inputs[i]);
  }
  projection.domain = free_part(projection.inputs);
  require(!projection.domain.empty(),
          fmt::format(
              "{} leaves no variable to pave; to ask whether the set has any point, give --verdict",
              flag));
  projection.tests = {{{0}, {Constraint{0, {{0.5, 0.5}}}}}};
  projection.gates.clear();
  projection.readout.reset();
  projection.statement.reset();
  projection.trees.reset();
  projection.function =
      std::make_shared<const Projection>(std::move(problem), std::move(is_bound), is_universal);
  return projection;
}

}  // namespace tessera::prove
