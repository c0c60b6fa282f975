// The calls that may take long. They run without the GIL, and poll Python's signal handlers.
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "api/tessera/predictor.hpp"
#include "core/stopwatch.hpp"
#include "python/bindings.hpp"

namespace tessera::python {
namespace {

// Text comes as bytes, as a path need not be UTF-8.
using Given = std::vector<
    std::pair<std::string, std::variant<nb::bytes, HeldRows*, File, bool, std::int64_t, double>>>;
using Notice = std::function<void(nb::bytes)>;
using Progress = std::optional<std::function<void(double, nb::bytes)>>;

constexpr double seconds_between_looks = 0.05;  // as each may wait for the GIL

Arguments arguments_of(const Given& all) {
  Arguments arguments;
  for (const auto& [name, value] : all) {
    const auto add = [&, &own = name]<class T>(const T& given) {
      if constexpr (std::is_same_v<T, nb::bytes>) {
        arguments.emplace_back(own, std::string(given.c_str(), given.size()));
      } else if constexpr (std::is_same_v<T, HeldRows*>) {
        if (given != nullptr) arguments.emplace_back(own, given->rows);
      } else {
        arguments.emplace_back(own, given);
      }
    };
    std::visit(add, value);
  }
  return arguments;
}

// What a signal handler or a callback raises stops the work, and is raised again when that has
// saved what it can.
template <class Work>
auto watched(const Notice& notice, const Progress& progress, const Work& work) {
  std::exception_ptr raised;
  const auto in_python = [&](const auto& act) {
    if (raised) return;
    const nb::gil_scoped_acquire held;
    try {
      act();
    } catch (...) {
      raised = std::current_exception();
    }
  };
  const auto is_due = [](Stopwatch& since) {
    return since.seconds() >= seconds_between_looks && (since = {}, true);
  };
  Stopwatch since_look;
  Stopwatch since_progress;
  Watch watch;
  watch.notice = [&](const std::string& text) { in_python([&] { notice(bytes_of(text)); }); };
  if (progress)
    watch.progress = [&, show = &*progress](double share, const std::string& line) {
      if (is_due(since_progress)) in_python([&] { (*show)(share, bytes_of(line)); });
    };
  watch.should_stop = [&] {
    if (is_due(since_look))
      in_python([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
    return raised != nullptr;
  };

  decltype(work(watch)) result;
  try {
    const nb::gil_scoped_release released;
    result = work(watch);
  } catch (const Error&) {
    if (!raised) throw;
  }
  if (raised) std::rethrow_exception(raised);
  return result;
}

Result call(const std::string& command, const Given& given, const std::string& wanted,
            std::optional<int> ranks, const Notice& notice, const Progress& progress) {
  const Arguments arguments = arguments_of(given);
  return watched(notice, progress, [&](const Watch& watch) {
    Session session = ranks ? Session(Communicator{*ranks}) : Session();
    session.watch = watch;
    return wanted == "file"       ? session.make(command, arguments)
           : wanted == "recalled" ? session.recall(arguments)
                                  : session.run(command, arguments);
  });
}

auto predict(const Predictor& predictor, const HeldRows& held, bool with_scores,
             const Notice& notice) {
  Predictions made = watched(notice, std::nullopt, [&](const Watch& watch) {
    return predictor.predict(held.rows, with_scores, watch);
  });
  const std::size_t rows = made.values.size();
  return std::pair(as_array(Matrix<double>{rows, 1, std::move(made.values)}),
                   as_array(std::move(made.scores)));
}

auto shap_values(const Predictor& predictor, const HeldRows& held, const Notice& notice) {
  ShapValues made = watched(notice, std::nullopt, [&](const Watch& watch) {
    return predictor.shap_values(held.rows, watch);
  });
  return std::pair(made.outputs, as_array(std::move(made.values)));
}

}  // namespace

void bind_calls(nb::module_& module) {
  using namespace nb::literals;
  const auto column = [](const std::vector<double>& values) {
    return as_array(Matrix<double>{values.size(), 1, values});
  };
  nb::class_<Recalled::Fact>(module, "Fact")
      .def_ro("name", &Recalled::Fact::name)
      .def_ro("texts", &Recalled::Fact::texts)
      .def_prop_ro(
          "numbers", [=](const Recalled::Fact& fact) { return column(fact.numbers); },
          nb::rv_policy::automatic);
  nb::class_<Recalled>(module, "Recalled")
      .def_ro("columns", &Recalled::columns)
      .def_prop_ro(
          "numbers", [=](const Recalled& rows) { return column(rows.numbers); },
          nb::rv_policy::automatic)
      .def_ro("symbol_counts", &Recalled::symbol_counts)
      .def_ro("symbols", &Recalled::symbols)
      .def_ro("facts", &Recalled::facts);
  nb::class_<Result>(module, "Result")
      .def_ro("recalled", &Result::recalled)
      .def_prop_ro("json", [](const Result& result) { return bytes_of(result.json); })
      .def_prop_ro("text", [](const Result& result) { return bytes_of(result.text); })
      .def_ro("finished", &Result::finished)
      .def_prop_ro("file", [](const Result& result) { return result.file; });
  module.def("call", call, "command"_a, "arguments"_a, "wanted"_a, "ranks"_a.none(), "notice"_a,
             "progress"_a.none());
  nb::class_<Predictor>(module, "Predictor")
      .def("__init__",
           [](Predictor* self, const File& model, const Given& given) {
             const Arguments resources = arguments_of(given);
             const nb::gil_scoped_release released;
             new (self) Predictor(model, resources);
           })
      .def("predict", predict)
      .def("shap_values", shap_values);
}

}  // namespace tessera::python
