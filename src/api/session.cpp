#include "api/tessera/session.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "api/arguments.hpp"
#include "api/scratch.hpp"
#include "commands/commands.hpp"
#include "commands/job_file.hpp"
#include "core/digest.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "datasets/formats/borrowed.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

const Command& callable_named(const std::string& name) {
  const Command& command = command_named(name);
  if (!command.joins_ranks || std::ranges::count(job_file_commands(), name, &Command::name) > 0)
    throw InputError(fmt::format("{0} is for the shell: tessera {0} --help", name));
  return command;
}

enum class Wanted : std::uint8_t { report, file, recalled };

// One command, from its arguments to its result on every rank.
class Call {
 public:
  Call(Cluster& cluster, const Watch& watch, Scratch& scratch, const Command& command)
      : cluster_(cluster),
        watch_(watch),
        scratch_(scratch),
        command_(command),
        options_(command.options) {}

  Result run(const Arguments& arguments, Wanted wanted) {
    for (const Argument& argument : arguments) take(argument);
    require_same_call(arguments);
    for (const Option& option : options_.declared()) {
      if (option.is_required() && !options_.has(option))
        throw InputError(fmt::format("{} needs '{}': {}", command_.name, option.name, option.help));
    }
    const bool makes = wanted == Wanted::file, holds = makes && options_.output().empty();
    if (makes && (!command_.runs_job || !declares("output")))
      throw InputError(command_.name + " makes no model and no paving");
    Recalled recalled;
    Frontend own = frontend();
    if (wanted == Wanted::recalled) own.recalled = &recalled;
    if (holds) options_.set("output", scratch_.hold(made_name()));
    asks_to_save_ = command_.runs_job && options_.bind<CheckpointParameters>().asks_to_save();

    const Report report = command_.run(own, options_);
    if (cluster_.is_root() && report.status == Status::failed) throw Error(report.lines.text());
    Result result{cluster_.broadcast(scratch_.shown(report.json())),
                  cluster_.broadcast(scratch_.shown(report.lines.text())),
                  cluster_.broadcast(report.status == Status::stopped ? "stopped" : "").empty()};
    if (makes && result.finished) result.file = made(holds);
    result.recalled = std::move(recalled);
    return result;
  }

 private:
  [[nodiscard]] bool declares(const std::string& name) const {
    return std::ranges::count(options_.declared(), name, &Option::name) > 0;
  }

  void take(const Argument& argument) {
    const auto option = std::ranges::find(options_.declared(), argument.name, &Option::name);
    if (option == options_.declared().end()) {
      throw InputError(
          fmt::format("{} has no option {}; is it {}?", command_.name, quoted_text(argument.name),
                      quoted_text(nearest(argument.name, names_of(options_.declared())))));
    }
    if (const OptionValue value = plain_value(argument); value.index() != 0) {
      options_.set(argument.name, value);
    } else if (!option->is_input()) {
      throw InputError(fmt::format("--{} takes neither rows nor a model", argument.name));
    } else if (const auto* rows = std::get_if<Rows>(&argument.value)) {
      options_.borrow(argument.name, std::make_shared<datasets::BorrowedRows>(*rows));
      if (rows->weights && !declares("weights"))
        throw InputError(command_.name + " takes no weights for its rows");
      if (rows->weights && argument.name == "data")
        options_.set("weights", std::string("<weights>"));
    } else {
      options_.set(argument.name, scratch_.place(std::get<File>(argument.value)).string());
    }
  }

  // Ranks that went their own ways would hang, or mix two jobs. Only their resources may differ.
  void require_same_call(const Arguments& arguments) {
    if (cluster_.size() == 1) return;
    Digest digest;
    digest.add(command_.name);
    const std::vector<Option> resources = options_of<Resources>();
    for (const Argument& argument : arguments) {
      if (argument.name != "device" &&
          std::ranges::count(resources, argument.name, &Option::name) > 0)
        continue;
      digest.add(argument.name);
      digest.add(text_of(plain_value(argument)));
      if (const auto* file = std::get_if<File>(&argument.value))
        digest.add(file->is_held() ? file->bytes() : file->path().string());
    }
    for (const auto& borrowed_input : options_.context.borrowed_inputs)
      digest.add(borrowed_input.second->digest());
    const std::vector<std::string> all = cluster_.all_gather(digest.hex());
    const auto other = std::ranges::find_if(all, [&](const auto& own) { return own != all[0]; });
    if (other != all.end())
      throw InputError(
          fmt::format("rank {} has other rows, models or options than rank 0; give every rank the "
                      "same, and all the rows",
                      other - all.begin()));
  }

  // Only a job at work that has a folder for its checkpoint has anything to save before it stops.
  void poll_for_stop() {
    if (watch_.should_stop && watch_.should_stop()) stop_ = true;
    if (stop_ && !(is_at_work_ && asks_to_save_))
      throw Error("stopped before the end", Status::stopped);
  }

  Frontend frontend() {
    Frontend own{cluster_, nullptr, {&stop_}};
    if (watch_.notice)
      own.notify = [this](const std::string& text) { watch_.notice(scratch_.shown(text)); };
    if (watch_.progress)
      own.supervision.show = [this](const Progress& progress, std::optional<double> left) {
        watch_.progress(progress.share(), progress.line(left));
      };
    own.supervision.poll = [this] {
      is_at_work_ = true;
      poll_for_stop();
    };
    cluster_.on_poll([this] { poll_for_stop(); });
    // Several ranks need a folder that all of them see.
    own.supervision.is_called = true;
    if (options_.output().empty() && command_.runs_job)
      own.supervision.scratch = cluster_.size() > 1 ? "." : scratch_.folder();
    return own;
  }

  [[nodiscard]] std::string made_name() const {
    const std::size_t train = command_.name.find("train ");
    return train != std::string::npos ? command_.name.substr(train + 6) + ".h5" : "paving.h5";
  }

  File made(bool holds) {
    const fs::path path = options_.output();
    if (cluster_.is_root() && (!fs::exists(path) || fs::is_empty(path)))
      throw InputError("with these options the job makes no single file, so there is none to keep");
    if (!holds) return File(fs::absolute(path));
    return File::held(cluster_.broadcast(cluster_.is_root() ? read_file(path) : ""), made_name());
  }

  Cluster& cluster_;
  const Watch& watch_;
  Scratch& scratch_;
  const Command& command_;
  Options options_;
  std::atomic<bool> stop_ = false;
  bool is_at_work_ = false, asks_to_save_ = false;
};

Result call(std::optional<Communicator> ranks, const Watch& watch, const std::string& command,
            const Arguments& arguments, Wanted wanted) {
  Scratch scratch;
  Cluster cluster = ranks ? Cluster::borrow(ranks->handle) : Cluster();
  try {
    Result result = Call(cluster, watch, scratch, callable_named(command)).run(arguments, wanted);
    cluster.leave();
    return result;
  } catch (const PeerFailed& told) {
    scratch.raise(told);
  } catch (const Error& error) {
    scratch.raise(cluster.share_failure(Error(scratch.shown(error.what()), error.status())));
  } catch (const std::bad_alloc&) {
    scratch.raise(cluster.share_failure(Error(out_of_memory)));
  } catch (const std::exception& error) {
    scratch.raise(cluster.share_failure(Error(error.what())));
  }
}

template <class T>
T value_at(const std::string& json, const std::string& pointer, const char* wanted) {
  try {
    return Json::parse(json).at(Json::json_pointer(pointer)).get<T>();
  } catch (const Json::exception&) {
    throw InputError(fmt::format("the result has no {} at {}", wanted, quoted_text(pointer)));
  }
}

}  // namespace

std::string version() { return TESSERA_VERSION; }

double Result::number(const std::string& pointer) const {
  return value_at<double>(json, pointer, "number");
}

std::string Result::string(const std::string& pointer) const {
  return value_at<std::string>(json, pointer, "text");
}

Result Session::run(const std::string& command, const Arguments& arguments) const {
  return call(ranks_, watch, command, arguments, Wanted::report);
}

Result Session::make(const std::string& command, const Arguments& arguments) const {
  return call(ranks_, watch, command, arguments, Wanted::file);
}

Result Session::recall(const Arguments& arguments) const {
  return call(ranks_, watch, "recall", arguments, Wanted::recalled);
}

}  // namespace tessera
