#include "jobs/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "core/digest.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"
#include "store/linked.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

std::string as_typed(const Json& value) {
  if (value.is_array() && value.size() == 1) return as_typed(value[0]);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// Tessera 0.1.0 hashed a large file whole.
bool were_hashed_whole(const Json& paths, const Json& stored, const Option& option) {
  const Json& content = stored.at("inputs").at(option.name);
  if (revision_of(stored) > 1 || !content.is_string()) return false;
  return std::ranges::equal(paths, split(content.get<std::string>(), ' '),
                            [&](const Json& value, const std::string& digest) {
                              return has_digest(option.name_and_path(value).second, digest);
                            });
}

// Null if the input links to no file.
Json linked_digest(const Json& record, const std::string& option) {
  return record.contains("linked") ? record["linked"].value(option, Json()) : Json();
}

// The names that an input's files go by, if any.
std::string names_in(const Json& values, const Option& option) {
  std::string names;
  for (const Json& value : values) names += option.name_and_path(value).first;
  return names;
}

}  // namespace

int revision_of(const Json& record) { return record.at("revision"); }

PendingRecord::PendingRecord(Cluster& cluster, std::string command, const Options& options,
                             Hashing hashing)
    : cluster_(cluster),
      command_(std::move(command)),
      options_(options),
      threads_(hashing.threads) {
  for (const Option& option : options.declared()) {
    if (!option.is_input() || !options.has(option)) continue;
    std::vector<std::string> paths = options.paths_of(option);
    // A pipe can be read only once, and that is for the job.
    if (!cluster.first_given(std::ranges::any_of(paths, is_pipe) ? "pipe" : "").empty())
      paths.clear();
    const auto is_borrowed = [&](const std::string& path) {
      return options.context.borrowed_inputs.contains(path);
    };
    if (!hashing.of_memory && std::ranges::any_of(paths, is_borrowed)) paths.clear();
    add("inputs", option.name, paths);

    std::string listed;
    for (const std::string& path : cluster.is_root() ? paths : std::vector<std::string>()) {
      for (const std::string& file : store::linked_files(path)) listed += file + '\0';
      if (option.linked_files == nullptr) continue;
      for (const std::string& file : option.linked_files(path)) listed += file + '\0';
    }
    std::vector<std::string> linked;
    std::istringstream list(cluster.broadcast(listed));
    for (std::string file; std::getline(list, file, '\0');) linked.push_back(file);
    if (!linked.empty()) add("linked", option.name, linked);
  }
}

void PendingRecord::add(std::string key, std::string option,
                        const std::vector<std::string>& paths) {
  inputs_.push_back({std::move(key),
                     std::move(option),
                     {cluster_, paths, options_.context.borrowed_inputs, threads_}});
}

Json PendingRecord::get() {
  Json record{{"command", command_},
              {"options", options_.record().json()},
              {"inputs", Json::object()},
              {"revision", reader_revision}};
  for (Input& input : inputs_) {
    const std::vector<std::string> digests = input.digests.get();
    record[input.key][input.option] = digests.empty() ? Json() : Json(join(digests, " "));
  }
  return record;
}

Json make_record(Cluster& cluster, const std::string& command, const Options& options,
                 Hashing hashing) {
  return PendingRecord(cluster, command, options, hashing).get();
}

Json portable_record(Json record, const std::vector<Option>& declared) {
  Json& options = record.at("options");
  const auto output = std::ranges::find(declared, Option::Role::output, &Option::role);
  const fs::path home = fs::path(output == declared.end() ? "" : options.value(output->name, ""))
                            .parent_path()
                            .lexically_normal();
  for (const Option& option : declared) {
    if (option.type == OptionType::path && option.role != Option::Role::output)
      options.erase(option.name);
    if (!options.contains(option.name) ||
        !(option.is_input() || option.role == Option::Role::output))
      continue;
    // Iterating over a single value visits just that value.
    for (Json& value : options[option.name]) {
      const auto [name, given] = option.name_and_path(value);
      const fs::path path = fs::path(given).lexically_normal();
      if (!path.is_absolute()) continue;
      // A folder as high as /home holds the whole of a user's path.
      const fs::path within = path.lexically_relative(home);
      const bool is_within =
          std::distance(home.begin(), home.end()) > 2 && !within.empty() && *within.begin() != "..";
      value = name + (is_within ? within : path.filename()).string();
    }
  }
  return record;
}

// Options go by their names, and those at their defaults are left out, so that neither a new option
// nor another order of the help changes a job's name.
std::string job_name(const Json& record, std::vector<Option> declared) {
  std::ranges::sort(declared, {}, &Option::name);
  const Json& options = record.at("options");
  const Json defaults = Options(declared).record().json();
  Digest digest;
  for (const Option& option : declared) {
    const Json value = options.value(option.name, Json());
    if (option.is_input() && !value.is_null()) {
      const Json& content = record.at("inputs").at(option.name);
      if (content.is_null()) return {};
      digest.add(option.name).add(content.dump()).add(linked_digest(record, option.name).dump());
      if (option.is_named) digest.add(names_in(value, option));
    } else if (option.defines_job && value != defaults.value(option.name, Json())) {
      digest.add(option.name).add(value.dump());
    }
  }
  return replaced(record.at("command"), " ", "-") + "-" + digest.hex().substr(0, 12);
}

std::string difference(const Json& record, const Json& stored,
                       const std::vector<Option>& declared) {
  if (record.at("command") != stored.at("command"))
    return fmt::format("it is of `tessera {}`", as_typed(stored.at("command")));
  // An option that is newer than the checkpoint had its default.
  Options before(declared);
  before.set_recorded(Document(stored.at("options")));
  const Json stored_options = before.record().json();
  for (const Option& option : declared) {
    const Json now = record.at("options").value(option.name, Json());
    const Json then = stored_options.value(option.name, Json());
    if (option.is_input() && !now.is_null() && !then.is_null()) {
      const Json& digest = record.at("inputs").at(option.name);
      // A job that takes a list of inputs checks a pipe's text itself, as it comes.
      if (digest.is_null() && option.type != OptionType::inputs)
        return "a job that reads a pipe cannot be resumed";
      if (digest != stored.at("inputs").at(option.name) && !were_hashed_whole(now, stored, option))
        return now == then ? fmt::format("{} has changed since", as_typed(now))
                           : fmt::format("it read {}, not {}", as_typed(then), as_typed(now));
      if (names_in(now, option) != names_in(then, option))
        return fmt::format("--{} was {}, and is now {}", option.name, as_typed(then),
                           as_typed(now));
      // The first revision did not record linked files.
      if ((revision_of(stored) > 1 || stored.contains("linked")) &&
          linked_digest(record, option.name) != linked_digest(stored, option.name))
        return fmt::format("a file that {} links to has changed since", as_typed(now));
      continue;
    }
    if (option.defines_job && now != then) {
      const auto show = [](const Json& value) {
        return value.is_null() ? "not given" : value.dump();
      };
      return fmt::format("--{} was {}, and is now {}", option.name, show(then), show(now));
    }
  }
  return {};
}

void require_same_job(const Json& record, const Json& stored, std::vector<Option> declared,
                      const std::string& folder) {
  for (Option& option : declared) option.defines_job = option.defines_job && !option.can_advance;
  if (const std::string differs = difference(record, stored, declared); !differs.empty())
    throw InputError(
        fmt::format("{} holds another job: {}. Put that right, or start this one in another folder",
                    folder, differs));
}

bool has_new_goal(const Json& record, const Json& stored, const std::vector<Option>& declared) {
  std::vector<Option> goals = declared;
  std::erase_if(goals, [](const Option& option) { return !option.can_advance; });
  const auto value_in = [](const Json& job, const Option& option) {
    return job.at("options").value(option.name,
                                   Options({option}).record().json().value(option.name, Json()));
  };
  return std::ranges::any_of(
      goals, [&](const Option& goal) { return value_in(record, goal) != value_in(stored, goal); });
}

Json resolved_options(const Options& given, const Options& chosen) {
  const Json values = chosen.record().json();
  Json resolved = Json::object();
  for (const Option& option : given.declared()) {
    if (option.defines_job && chosen.has(option) && !given.is_changed(option))
      resolved[option.name] = values.at(option.name);
  }
  return resolved;
}

Options with_resolved(Options options, const Json& resolved) {
  for (const Option& option : options.declared()) {
    if (resolved.contains(option.name) && !options.is_changed(option))
      options.set_recorded(Document(Json{{option.name, resolved[option.name]}}));
  }
  return options;
}

Json comparable_record(Json record, const Json& resolved, const Options& options) {
  for (const Option& option : options.declared()) {
    if (!resolved.contains(option.name)) continue;
    if (options.is_changed(option)) {
      record["options"][option.name] = resolved[option.name];
    } else {
      record["options"].erase(option.name);
    }
  }
  return record;
}

void require_kept_options(const Options& options, store::Format format) {
  const std::string model = options.with_role(Option::Role::start_model);
  if (model.empty()) return;
  const Json stored = store::undamaged(
      model, [&] { return store::Reader(model, format).record("job").json().at("options"); });
  store::check_intact(model, [&] { store::expect(stored.is_object()); });
  const Json given = options.record().json();
  for (const Option& option : options.declared()) {
    if (option.is_kept_by_model && options.is_changed(option) &&
        given[option.name] != stored.value(option.name, Json()))
      throw InputError(
          fmt::format("--{} cannot change with --from, which keeps the model's", option.name));
  }
}

std::string command_line(const Json& record, const std::vector<Option>& declared) {
  Options options(declared);
  options.set_recorded(Document(record.at("options")));  // which checks them
  return "tessera " + as_typed(record.at("command")) + " " +
         shell_line(options.arguments(Document(record.at("options"))));
}

}  // namespace tessera
