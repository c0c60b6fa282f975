#include "hopfield/train.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "hopfield/patterns.hpp"
#include "model/memory.hpp"
#include "model/metrics.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::hopfield {
namespace {

constexpr std::uint64_t most_checked = 1000;  // patterns, for their stability

std::vector<Option> train_options() {
  std::vector<Option> options = options_to_store("the patterns");
  options.insert(options.begin() + 2,
                 {{"rule", OptionType::choice, "hebb|storkey|pseudo-inverse|modern",
                   "how patterns are learnt; modern keeps real values, and the others two", "hebb"},
                  {"binarize", OptionType::real, "T",
                   "take values above this as one state, and the rest as the other"}});
  return options;
}

void describe_result(const Json& result, Report& report) {
  report.say("network",
             fmt::format("{} on {}, by the {} rule; load {:.3g}",
                         counted(result.at("patterns"), "pattern"),
                         counted(result.at("neurons"), "neuron"),
                         result.at("rule").get<std::string>(), result.at("load").get<double>()));
  if (result.at("digest").is_null()) return;
  report.say("stable",
             fmt::format("{} of {}{}", format_count(result.at("stable")),
                         result.at("checked") == result.at("patterns") ? "" : "the first ",
                         format_count(result.at("checked"))));
  describe_left_out(result, report);
  report.say("digest", result.at("digest"));
}

// Collective. It moves to the GPU if that pays, and sees that the network fits.
Outline plan(Context& context, const datasets::Table& table, const Options& options) {
  context.notices(table.notices());
  Outline outline = survey_patterns(context, table, options);
  const double passes = static_cast<double>(
      outline.has_matrix() ? 4 * outline.patterns : std::min(outline.patterns, most_checked));
  const double bytes =
      outline.bytes() +
      (outline.has_matrix() ? 2 * kernel::MatrixLearner::bytes_for(outline.neurons()) : 0);
  context.offer_gpu(passes * outline.cpu_seconds_per_probe() / context.device().threads >
                        kernels::gpu_start_seconds,
                    bytes);
  context.require_memory(bytes,
                         fmt::format("a network of {} on {}", counted(outline.patterns, "pattern"),
                                     counted(outline.neurons(), "neuron")),
                         outline.has_matrix()
                             ? "raise --memory, or use --rule hebb, which needs no matrix"
                             : "raise --memory");
  return outline;
}

// Each pattern changes the matrix that the next is learnt with, so the root learns them all.
class TrainJob final : public Job {
 public:
  TrainJob(Context& context, const Options& options)
      : context_(context), output_(options.text_or("output")) {
    const datasets::Table table(datasets::readers_of(context), options.texts("data"),
                                reading_to_store(options));
    own_ = read_patterns(context.cluster(), table, plan(context, table, options));
    left_out_ = {0, table.left_out().bad_lines, table.left_out().commented_out};
    to_learn_ = own_.outline.has_matrix() ? own_.outline.patterns : 0;
    if (to_learn_ > 0 && context.cluster().is_root())
      learner_ = std::make_unique<kernel::MatrixLearner>(context.device(), neurons(),
                                                         own_.outline.rule == "storkey");
  }

  void start(const Json& record, Segments& /*segments*/, const Saved* saved) override {
    record_ = record;
    if (saved == nullptr) return;
    learnt_ = saved->state.at("learnt");
    store::expect(learnt_ <= to_learn_);
    if (!learner_) return;
    const store::Reader shard(saved->shards[0], shard_format);
    store::require_shape(shard, "matrix", {0ULL + learner_->stride(), 0ULL + learner_->stride()});
    const std::vector<double> matrix = shard.reals("matrix");
    context_.device().copy(learner_->matrix(), host_view(matrix));
  }

  void step() override {
    if (learnt_ == to_learn_) return finish();
    const std::size_t words = kernels::words_for(neurons());
    const std::uint64_t count = std::min<std::uint64_t>(
        to_learn_ - learnt_, (1 << 27) / neurons() / std::max(neurons(), 512) + 2);
    if (learner_) learner_->learn(std::span(own_.bits).subspan(learnt_ * words, count * words));
    learnt_ += count;
  }

  Next agree(std::span<const std::uint64_t> /*sums*/) override {
    return digest_.is_null() ? Next::go_on : Next::finish;
  }

  Json save(store::Writer& shard) override {
    if (learner_) {
      const std::vector<double> matrix = context_.device().download(learner_->matrix());
      shard.add_table("matrix", learner_->stride(), store::Element::float64);
      shard.keep_uncompressed("matrix");
      for (std::size_t at = 0; at < matrix.size(); at += learner_->stride())
        shard.append_reals("matrix", std::span(matrix).subspan(at, learner_->stride()));
    }
    return {{"learnt", learnt_}};
  }

  [[nodiscard]] std::string phase() const override {
    return learnt_ < to_learn_ ? "learn" : "check";
  }

  [[nodiscard]] Progress progress() const override {
    return {static_cast<double>(learnt_), static_cast<double>(to_learn_),
            counted(learnt_, "pattern")};
  }

  [[nodiscard]] Report report() const override {
    const Outline& outline = own_.outline;
    Report report{{{"digest", digest_},
                   {"rule", outline.rule},
                   {"patterns", outline.patterns},
                   {"neurons", neurons()},
                   {"load", static_cast<double>(outline.patterns) / neurons()},
                   {"checked", checked()},
                   {"stable", digest_.is_null() ? Json() : Json(stable_)},
                   {"left_out", to_json(left_out_)}},
                  {}};
    describe_result(report.values, report);
    return report;
  }

 private:
  [[nodiscard]] int neurons() const { return own_.outline.neurons(); }
  [[nodiscard]] std::uint64_t checked() const {
    return std::min(own_.outline.patterns, most_checked);
  }

  [[nodiscard]] std::vector<kernel::Ending> probe_with_patterns() const {
    if (own_.outline.is_modern()) {
      std::vector states(own_.reals.data(), own_.reals.data() + checked() * neurons());
      kernel::ModernNetwork::Settings settings = own_.outline.usual_settings();
      settings.steps = 0;
      return kernel::ModernNetwork(context_.device(), neurons(), own_.reals)
          .recall(states, settings);
    }
    std::vector states(own_.bits.data(),
                       own_.bits.data() + checked() * kernels::words_for(neurons()));
    return kernel::BinaryNetwork(context_.device(), neurons(), own_.bits, own_.weights)
        .recall(states, {}, {.steps = 0}, 0);
  }

  void finish() {
    if (learner_) own_.weights = learner_->weights();
    const bool is_root = context_.cluster().is_root();
    if (own_.outline.rule == "pseudo-inverse" && is_root &&
        std::ranges::count(own_.weights.values, 0) == std::ssize(own_.weights.values))
      throw InputError(
          "the patterns span all states, so the pseudo-inverse would keep every probe as it is; "
          "store fewer patterns than there are columns, or use --rule modern");
    digest_ = context_.cluster().broadcast(is_root ? own_.digest() : "");
    if (!is_root) return;
    stable_ = std::ranges::count(probe_with_patterns(), kernel::Outcome::stable,
                                 &kernel::Ending::outcome);
    if (2 * stable_ < checked())
      context_.notice(
          "most patterns are not stable, as they are too many or too alike; --rule pseudo-inverse "
          "and --rule modern hold more");
    write_model_file(context_, output_, memory_format, record_, report().values,
                     [&](store::Writer& file) { write_patterns(file, own_); });
  }

  Context& context_;
  std::string output_;
  Patterns own_;
  datasets::LeftOut left_out_;
  std::unique_ptr<kernel::MatrixLearner> learner_;
  std::uint64_t to_learn_ = 0, learnt_ = 0, stable_ = 0;
  Json record_, digest_;
};

void check(Context& context, const Options& options, bool reads_all) {
  if (!reads_all)
    return datasets::check_first_lines(options.texts("data"), reading_to_store(options));
  const datasets::Table table(datasets::readers_of(context), options.texts("data"),
                              reading_to_store(options));
  read_patterns(context.cluster(), table, survey_patterns(context, table, options));
}

}  // namespace

JobKind train_kind() {
  return {"train hopfield",
          "Store a table's rows as the patterns of a Hopfield network",
          "tessera train hopfield glyphs.csv --rule pseudo-inverse -o glyphs.h5",
          train_options,
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<TrainJob>(context, options);
          },
          describe_result,
          check,
          {{"setup", "learn", "check"},
           "the patterns, by reading the files several times over",
           datasets::repeat_files,
           [](const Json& result) { return Scaling::Work{result.at("patterns")}; }}};
}

}  // namespace tessera::hopfield
