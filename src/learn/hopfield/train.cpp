// `tessera train hopfield` stores a table's rows as patterns, and says how many are stable.
#include <fmt/core.h>
#include <algorithm>
#include "core/text.hpp"
#include "learn/hopfield/patterns.hpp"
#include "learn/train_job.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::hopfield {
namespace {

constexpr std::uint64_t max_checked = 1000;  // So many patterns are checked for their stability.

struct Parameters : StoreParameters {
  void declare(Declarer& d) {
    using enum Rule;
    declare_files(d, Files::several);
    d.group("Learning");
    d.choice("rule", rule,
             {{"hebb", hebb},
              {"storkey", storkey},
              {"pseudo-inverse", pseudo_inverse},
              {"modern", modern}},
             "The learning rule. The first three store patterns of two values, and hold more of "
             "them in that order. A modern Hopfield network stores real values.");
    d("binarize", threshold, "T",
      "Treat values above T as one state of a neuron, and all others as the other state.");
    declare_reading(d);
  }

  Rule rule = Rule::hebb;
  std::optional<double> threshold;
};

struct Result {
  void fields(Archive& a) {
    a("digest", digest)
        .word("rule", rule, rule_names)("patterns", patterns)("neurons", neurons)
        .derived("load", load());
    a("checked", checked)("stable", stable).optional("left_out", left_out);
  }

  [[nodiscard]] Lines describe() const {
    Lines lines;
    lines.say("network",
              fmt::format("{} on {}, by the {} rule; load {:.3g}", counted(patterns, "pattern"),
                          counted(neurons, "neuron"), name_of(rule), load()));
    if (!digest) return lines;
    lines.say("stable",
              fmt::format("{} of {}{}", format_count(stable.value_or(0)),
                          checked == patterns ? "" : "the first ", format_count(checked)));
    Omissions{{}, left_out}.describe(lines);
    lines.say("digest", *digest);
    return lines;
  }

  [[nodiscard]] double load() const { return static_cast<double>(patterns) / neurons; }
  [[nodiscard]] Work work() const { return {static_cast<double>(patterns)}; }

  Rule rule = Rule::hebb;
  std::uint64_t patterns = 0, checked = 0;
  int neurons = 0;
  std::optional<datasets::LeftOut> left_out = {};
  std::optional<std::string> digest = {};
  std::optional<std::uint64_t> stable = {};
};

// Collective. It moves to the GPU if that pays, and sees that the network fits.
Outline plan(Context& context, Outline outline) {
  const double passes = static_cast<double>(
      outline.has_matrix() ? 4 * outline.patterns : std::min(outline.patterns, max_checked));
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
class Trainer final : public Learner {
 public:
  using Parameters = hopfield::Parameters;
  using Result = hopfield::Result;
  static constexpr store::Format format = memory_format;

  Trainer(Context& context, const Parameters& given) : context_(context) {
    const TrainingData data(context, given, {.needs_labels = false});
    own_ = read_patterns(context.cluster(), data.table(),
                         plan(context, scan_patterns(data, given.rule, given.threshold)));
    const std::uint64_t patterns = own_.outline.patterns;
    result_ = {given.rule, patterns, std::min(patterns, max_checked), neurons(),
               data.omissions().left_out};
    to_learn_ = own_.outline.has_matrix() ? patterns : 0;
    if (to_learn_ > 0 && context.cluster().is_root())
      learner_ = std::make_unique<kernel::MatrixLearner>(context.device(), neurons(),
                                                         given.rule == Rule::storkey);
  }

  static void check(Context& context, const Parameters& given) {
    const TrainingData data(context, given, {.needs_labels = false});
    read_patterns(context.cluster(), data.table(),
                  scan_patterns(data, given.rule, given.threshold));
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    if (saved == nullptr) return;
    learnt_ = saved->state.as<State>().learnt;
    store::expect(learnt_ <= to_learn_);
    if (!learner_) return;
    const store::Reader shard(saved->shards[0], shard_format);
    store::require_shape(shard, "matrix", {0ULL + learner_->stride(), 0ULL + learner_->stride()});
    const std::vector<double> matrix = shard.reals("matrix");
    context_.device().copy(learner_->matrix(), host_view(matrix));
  }

  [[nodiscard]] bool is_trained() const override { return learnt_ == to_learn_; }

  void step() override {
    const std::size_t words = kernels::words_for(neurons());
    const std::uint64_t count = std::min<std::uint64_t>(
        to_learn_ - learnt_, (1 << 27) / neurons() / std::max(neurons(), 512) + 2);
    if (learner_) learner_->learn(std::span(own_.bits).subspan(learnt_ * words, count * words));
    learnt_ += count;
  }

  Document save(store::Writer& shard) override {
    if (learner_) {
      const std::vector<double> matrix = context_.device().download(learner_->matrix());
      shard.add_table("matrix", learner_->stride(), store::Element::float64);
      shard.keep_uncompressed("matrix");
      for (std::size_t at = 0; at < matrix.size(); at += learner_->stride())
        shard.append_reals("matrix", std::span(matrix).subspan(at, learner_->stride()));
    }
    return Document::of(State{learnt_});
  }

  bool finish(const ModelWriter& writer) override {
    if (learner_) own_.weights = learner_->weights();
    const bool is_root = context_.cluster().is_root();
    if (own_.outline.rule == Rule::pseudo_inverse && is_root &&
        std::ranges::count(own_.weights.values, 0) == std::ssize(own_.weights.values))
      throw InputError(
          "the patterns span all states, so the pseudo-inverse would keep every probe as it is; "
          "store fewer patterns than there are columns, or use --rule modern");
    result_.digest = context_.cluster().broadcast(is_root ? own_.digest() : "");
    if (!is_root) return true;
    result_.stable = std::ranges::count(probe_with_patterns(), kernel::Outcome::stable,
                                        &kernel::Ending::outcome);
    if (2 * *result_.stable < result_.checked)
      context_.notice(
          "most patterns are not stable, as they are too many or too alike; --rule pseudo-inverse "
          "and --rule modern hold more");
    writer.write(format, Document::of(result_),
                 [&](store::Writer& file) { write_patterns(file, own_); });
    return true;
  }

  [[nodiscard]] std::string phase() const override { return is_trained() ? "check" : "learn"; }
  [[nodiscard]] Progress progress() const override {
    return {static_cast<double>(learnt_), static_cast<double>(to_learn_),
            counted(learnt_, "pattern")};
  }
  [[nodiscard]] Report report() const override { return report_of(result_); }

 private:
  struct State {
    void fields(Archive& a) { a("learnt", learnt); }
    std::uint64_t learnt = 0;
  };

  [[nodiscard]] int neurons() const { return own_.outline.neurons(); }

  [[nodiscard]] std::vector<kernel::Ending> probe_with_patterns() const {
    if (own_.outline.is_modern()) {
      std::vector states(own_.reals.data(), own_.reals.data() + result_.checked * neurons());
      kernel::ModernNetwork::Settings settings = own_.outline.usual_settings();
      settings.steps = 0;
      return kernel::ModernNetwork(context_.device(), neurons(), own_.reals)
          .recall(states, settings);
    }
    std::vector states(own_.bits.data(),
                       own_.bits.data() + result_.checked * kernels::words_for(neurons()));
    return kernel::BinaryNetwork(context_.device(), neurons(), own_.bits, own_.weights)
        .recall(states, {}, {.steps = 0}, 0);
  }

  Context& context_;
  Patterns own_;
  std::unique_ptr<kernel::MatrixLearner> learner_;
  std::uint64_t to_learn_ = 0, learnt_ = 0;
  Result result_;
};

}  // namespace

LearnerKind kind() {
  return learner_kind<Trainer>(
      {"train hopfield",
       "Store a table's rows as the patterns of a Hopfield network, an associative memory.",
       "tessera train hopfield glyphs.csv --rule pseudo-inverse -o glyphs.h5"},
      {{"setup", "learn", "check"}, "the patterns, by reading the files several times over"},
      nullptr, open_memory);
}

}  // namespace tessera::hopfield
