// `tessera resume`.
#include <fmt/core.h>
#include "commands/commands.hpp"
#include "jobs/relocate.hpp"
#include "jobs/sweep.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

struct ResumeParameters {
  void declare(Declarer& d) {
    d.group("Job");
    d("checkpoint", checkpoints.folder, "DIR", "The job's checkpoint folder.")
        .as(OptionType::path)
        .argument();
    d("output", output, "FILE",
      "Write the result to this file, in place of the one that the job named.")
        .output();
    d.flag("so-far", so_far,
           "Train no further, but write the model that the checkpoint holds to -o. The folder is "
           "left as it is.");
    checkpoints.declare_limits(d);
    resources.declare(d);
  }

  CheckpointParameters checkpoints;
  Resources resources;
  std::string output;
  bool so_far = false;
};

// Collective. Returns the job's record, with each path where its file lies now.
Json relocated_record(Context& context, const ResumeParameters& given) {
  const std::string& folder = given.checkpoints.folder;
  Json record;
  if (context.cluster().is_root()) {
    const Manifest manifest = newest_manifest(folder);
    record = manifest.record;
    store::check_intact(folder, [&] {
      record["options"] = relocated_options(manifest, folder, kind_of(record).options);
      const Json output = record["options"].value("output", Json());
      if (output != manifest.record["options"].value("output", Json()) && given.output.empty())
        context.notice("the job's files have moved, so its result goes to " +
                       output.get<std::string>());
    });
  }
  return Json::parse(context.cluster().broadcast(Document(record).dump()));
}

bool may_differ(const Option& option) { return !option.defines_job || option.can_advance; }

void take_changes(const Options& typed, const JobKind& kind, const std::string& folder,
                  Options& options) {
  std::vector<Option> changes;
  for (const Option& option : typed.declared()) {
    if (!may_differ(option) || !typed.has(option)) continue;
    const auto own = std::ranges::find(kind.options, option.name, &Option::name);
    if (own == kind.options.end() || !may_differ(*own))
      throw InputError(
          fmt::format("{} holds a job of tessera {}, which {} --{}", folder, kind.help.name,
                      own == kind.options.end() ? "takes no" : "cannot change its", option.name));
    changes.push_back(*own);
  }
  // A job ends at the first of its alternative goals, so a new one takes the place of the others.
  const auto is_new = [&](const Option& option) {
    return option.role == Option::Role::goal && !options.has(option);
  };
  if (std::ranges::any_of(changes, is_new)) {
    for (const Option& option : kind.options) {
      if (option.role == Option::Role::goal) options.clear(option.name);
    }
  }
  for (const Option& option : changes) options.set(option.name, typed.value(option));
}

Report resume(const Frontend& frontend, const Options& typed) {
  const auto given = typed.bind<ResumeParameters>();
  const std::string& folder = given.checkpoints.folder;
  Context context(frontend.cluster, given.resources, frontend.notify);
  const Json record = relocated_record(context, given);
  const JobKind& kind = *store::undamaged(folder, [&] { return &kind_of(record); });
  Options options(kind.options);
  store::check_intact(folder, [&] {
    options.set_recorded(Document(record.at("options")));
    for (const Option& option : options.declared())
      store::expect(!option.is_required() || options.has(option), "its job lacks an input");
  });
  take_changes(typed, kind, folder, options);
  if (given.so_far && given.output.empty())
    throw InputError("--so-far needs -o FILE, for the model");
  return run_job(context, kind, options, given.checkpoints, frontend.supervision,
                 given.so_far           ? Launch::so_far
                 : given.output.empty() ? Launch::resume
                                        : Launch::resume_elsewhere);
}

}  // namespace

// It also takes each option of any job that a checkpoint may resume under another value of.
Command resume_command(const std::vector<JobKind>& kinds) {
  std::vector<Option> options = options_of<ResumeParameters>();
  for (const JobKind& kind : kinds) {
    for (Option option : kind.options) {
      if (!may_differ(option) || std::ranges::count(options, option.name, &Option::name) > 0)
        continue;
      option.default_value = {};
      option.group = option.can_advance ? "A tighter goal or another output, for a proof"
                                        : "Options that a job of the right kind may change";
      options.push_back(option);
    }
  }
  for (const auto& more : {options_of<SweepParameters>(), options_of<SweepSubject::Parameters>()}) {
    for (Option option : more) {
      option.group = "Options that a sweep may change";
      if (may_differ(option)) options.push_back(option);
    }
  }
  return {{"resume",
           "Continue a job from its checkpoint, on any ranks and device, or take a proof to a "
           "tighter goal.",
           "tessera resume run1"},
          options,
          resume,
          true};
}

}  // namespace tessera
