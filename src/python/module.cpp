// tessera._core: the C++ interface and the options' declarations, for the package to build on.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <omp.h>

#include "api/tessera/session.hpp"
#include "commands/commands.hpp"
#include "learn/learners.hpp"
#include "python/bindings.hpp"

namespace tessera::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* name = error.status() == Status::bad_input ? "InputError"
                       : error.status() == Status::stopped ? "Stopped"
                                                           : "Error";
    PyErr_Format(nb::module_::import_("tessera.errors").attr(name).ptr(), "%s", error.what());
  }
}

void bind_declarations(nb::module_& module) {
  using enum OptionType;
  nb::enum_<OptionType>(module, "OptionType")
      .value("flag", flag)
      .value("integer", integer)
      .value("real", real)
      .value("widths", widths)
      .value("size", size)
      .value("text", text)
      .value("texts", texts)
      .value("choice", choice)
      .value("input", input)
      .value("inputs", inputs)
      .value("path", path);
  nb::class_<Option>(module, "Option")
      .def_ro("name", &Option::name)
      .def_ro("type", &Option::type)
      .def_ro("value_name", &Option::value_name)
      .def_ro("help", &Option::help)
      .def_ro("group", &Option::group)
      .def_prop_ro("default_text", &Option::default_text)
      .def_ro("positional", &Option::positional);
  module.def("options", [](const std::string& name) { return command_named(name).options; });
  module.def("learners", [] {
    std::map<std::string, std::string> summaries;
    for (const LearnerKind& kind : learners())
      summaries[kind.job.help.name] = kind.job.help.summary;
    return summaries;
  });
}

template <class Read>
auto released(const Read& read) {
  const nb::gil_scoped_release unlocked;
  return read();
}

void bind_file(nb::module_& module) {
  const auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<File>(module, "File")
      .def(nb::init<std::filesystem::path>())
      .def(
          "held",
          [](const File& file, const std::string& name) { return File::held(file.bytes(), name); },
          unlocked)
      .def("__getstate__",
           [](const File& file) {
             return std::pair(bytes_of(released([&] { return file.bytes(); })),
                              file.path().filename());
           })
      .def("__setstate__",
           [](File* self, const std::pair<nb::bytes, std::filesystem::path>& state) {
             new (self) File(File::held({state.first.c_str(), state.first.size()}, state.second));
           })
      .def_static("of",
                  [](const nb::bytes& bytes, const std::string& name) {
                    return File::held({bytes.c_str(), bytes.size()}, name);
                  })
      .def_prop_ro("is_held", &File::is_held)
      .def("save", &File::save, unlocked)
      .def("kind", &File::kind, unlocked)
      .def("record", &File::record, unlocked)
      .def("reals",
           [](const File& file, const std::string& table) {
             return as_array(released([&] { return file.reals(table); }));
           })
      .def("words",
           [](const File& file, const std::string& table) {
             return as_array(released([&] { return file.words(table); }));
           })
      .def("boxes", [](const File& file, const std::string& status) {
        return as_array(released([&] { return file.boxes(status); }));
      });
}

}  // namespace
}  // namespace tessera::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace tessera::python;
  nb::set_leak_warnings(false);  // a traceback that lasts to the exit holds our objects
  nb::register_exception_translator(translate);
  bind_declarations(module);
  bind_file(module);
  bind_rows(module);
  bind_calls(module);
  module.def("version", tessera::version);
  module.def("end_threads", [] { omp_pause_resource_all(omp_pause_soft); });
}
