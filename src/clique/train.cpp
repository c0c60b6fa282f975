#include "clique/train.hpp"

#include <fmt/core.h>

#include "clique/stored.hpp"
#include "core/digest.hpp"
#include "core/idle.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "model/answer.hpp"
#include "model/memory.hpp"
#include "model/metrics.hpp"
#include "store/damage.hpp"

namespace tessera::clique {
namespace {

using kernels::BitWord;

constexpr std::size_t batches_in_a_step = 4;  // for each rank

std::vector<Option> train_options() {
  std::vector<Option> options = options_to_store("the messages");
  options.insert(options.begin() + 2, {"add-to", OptionType::input, "FILE",
                                       "a clique network whose messages are kept too"});
  return options;
}

void describe_result(const Json& result, Report& report) {
  if (result.at("digest").is_null())
    return report.say("network",
                      fmt::format("storing; {} read so far", counted(result.at("rows"), "row")));
  const Contents contents = contents_from(result);
  report.say("messages",
             fmt::format("{}, of order {}{}", format_count(contents.messages), contents.least_order,
                         contents.most_order == contents.least_order
                             ? ""
                             : fmt::format(" to {}", contents.most_order)));
  report.say("network", fmt::format("{} in {}", counted(result.at("fanals"), "fanal"),
                                    counted(result.at("clusters"), "cluster")));
  report.say("density", fmt::format("{:.4g}, with {}", result.at("density").get<double>(),
                                    counted(result.at("connections"), "connection")));
  describe_left_out(result, report);
  report.say("digest", result.at("digest"));
}

// The table, and the fanals that it and any earlier network need.
struct Input {
  Input(Context& context, const Options& options)
      : earlier(options.has("add-to")
                    ? std::make_unique<store::Reader>(options.text("add-to"), memory_format)
                    : nullptr),
        before(earlier ? store::undamaged(
                             options.text("add-to"),
                             [&] { return datasets::schema_from(earlier->record("schema")); })
                       : datasets::Schema{}),
        table(datasets::readers_of(context), options.texts("data"), reading_of(options),
              earlier ? &before.schema() : nullptr),
        alphabet(fit(context)) {
    context.notices(table.notices());
    if (earlier)
      context.notices(
          idle_options(options, {"ignore"}, "with --add-to, which keeps that network's columns"));
    if (table.has_labels() && !options.has("label"))
      context.notice(table.path() +
                     ": its labels are not stored; to keep a table's last column, convert it with "
                     "--label none");
  }

  std::unique_ptr<store::Reader> earlier;
  Alphabet before;
  datasets::Table table;
  Alphabet alphabet;

 private:
  datasets::Schema fit(Context& context) const {
    datasets::Schema schema = earlier ? before.schema() : table.schema();
    if (schema.features.size() < 2)
      throw InputError(table.path() +
                       " has one column, and a clique needs two; if it has more, give --separator");
    for (datasets::Column& column : schema.features) {
      if (!earlier) column.categories.clear();
    }
    schema = Alphabet(schema).widened_by(context.cluster(), table);
    const auto size = [](const datasets::Column& column) { return column.categories.size(); };
    std::uint64_t fanals = 0;
    for (const datasets::Column& column : schema.features) fanals += size(column);
    if (fanals == 0) throw InputError(table.path() + " has only missing cells");
    const auto cells = static_cast<double>(table.cells()) / context.cluster().size();
    const double bytes = 2 * kernel::Network::bytes_for(static_cast<double>(fanals));
    context.offer_gpu(
        cells * cells / static_cast<double>(table.rows()) * 3e-9 / context.device().threads >
            kernels::gpu_start_seconds,
        bytes);
    const datasets::Column& widest = *std::ranges::max_element(schema.features, {}, size);
    context.require_memory(bytes, "a network of " + counted(fanals, "fanal"),
                           fmt::format("it grows with their square, so round or --ignore columns "
                                       "of many values, such as {} with {}",
                                       quoted_text(widest.name), format_count(size(widest))));
    return schema;
  }
};

// The earlier network's connections, between the same symbols in a wider alphabet.
std::vector<BitWord> carried_over(const Input& input) {
  const int count = input.before.fanals();
  const std::vector<BitWord> old = read_links(*input.earlier, count);
  std::vector<int> moved(count);
  for (int fanal = 0; fanal < count; ++fanal)
    moved[fanal] =
        input.alphabet.fanal_of(input.before.cluster_of(fanal), input.before.symbol_of(fanal));
  const std::size_t old_words = kernels::words_for(count);
  const std::size_t words = kernels::words_for(input.alphabet.fanals());
  std::vector<BitWord> links(words * input.alphabet.fanals());
  for (std::size_t at = 0; at < old.size(); ++at) {
    for (BitWord bits = old[at]; bits != 0; bits &= bits - 1) {
      const int to = moved.at(at % old_words * 64 + kernels::lowest_one(bits));
      links[moved[at / old_words] * words + to / 64] |= kernels::bit_of(to);
    }
  }
  return links;
}

class TrainJob final : public Job {
 public:
  TrainJob(Context& context, const Options& options)
      : context_(context),
        output_(options.text_or("output")),
        input_(context, options),
        speller_(input_.alphabet, input_.table),
        network_(context.device(), input_.alphabet.starts()) {}

  void start(const Json& record, Segments& /*segments*/, const Saved* saved) override {
    record_ = record;
    if (saved != nullptr) rows_ = saved->state.at("rows");
    store::expect(rows_ <= input_.table.rows());
    if (!context_.cluster().is_root() || (saved == nullptr && !input_.earlier)) return;
    contents_ = contents_from(saved != nullptr ? saved->state : input_.earlier->record("result"));
    const std::vector<BitWord> links =
        saved != nullptr
            ? read_links(store::Reader(saved->shards[0], shard_format), input_.alphabet.fanals())
            : carried_over(input_);
    context_.device().copy(network_.bits(), host_view(links));
  }

  void end_early() override {
    if (rows_ == 0) throw no_model_yet();
    ends_early_ = true;
  }

  void step() override {
    const datasets::Table& table = input_.table;
    if (rows_ == table.rows() || ends_early_) return finish();
    const std::size_t first = table.batch_of(rows_);
    const std::size_t end = first + batches_in_a_step * context_.cluster().size();
    table.read_share([&](const datasets::Batch& batch) { store(batch); }, first, end);
    rows_ = table.rows_before(end);
  }

  Next agree(std::span<const std::uint64_t> /*sums*/) override {
    return result_.is_null() ? Next::go_on : Next::finish;
  }

  Json save(store::Writer& shard) override {
    const std::vector<BitWord> links = merged_links(context_, network_);
    Json state = to_json(contents_.merged(context_.cluster()));
    state["rows"] = rows_;
    if (context_.cluster().is_root()) write_links(shard, links, input_.alphabet.fanals());
    return state;
  }

  [[nodiscard]] std::string phase() const override {
    return rows_ < input_.table.rows() ? "store" : "merge";
  }

  [[nodiscard]] Progress progress() const override {
    return {static_cast<double>(rows_), static_cast<double>(input_.table.rows()),
            counted(rows_, "row")};
  }

  [[nodiscard]] Report report() const override {
    Report report{result_.is_null() ? Json{{"digest", nullptr}, {"rows", rows_}} : result_, {}};
    describe_result(report.values, report);
    return report;
  }

 private:
  void store(const datasets::Batch& batch) {
    kernel::Messages messages;
    for (std::size_t row = std::max(rows_, batch.first_row) - batch.first_row; row < batch.rows;
         ++row) {
      speller_.append(batch, row, messages.fanals);
      messages.close();
      if (const std::size_t order = messages[messages.size() - 1].size(); order > 1)
        contents_.add(order, batch.width);
    }
    network_.store(messages);
  }

  // Collective. Where all messages have one order, a clique of that order needs no list.
  [[nodiscard]] std::vector<std::uint64_t> short_messages(const Contents& contents) const {
    std::vector<std::uint64_t> own;
    if (contents.least_order == contents.most_order) return own;
    if (input_.earlier && context_.cluster().is_root()) own = read_short_messages(*input_.earlier);
    std::vector<int> fanals;
    input_.table.read_share([&](const datasets::Batch& batch) {
      for (std::size_t row = 0; row < batch.rows && batch.first_row + row < rows_; ++row) {
        fanals.clear();
        speller_.append(batch, row, fanals);
        if (fanals.size() > 1 && fanals.size() < batch.width)
          own.push_back(input_.alphabet.hash_of(fanals));
      }
    });
    std::vector<std::uint64_t> all;
    for (int rank = 0; rank < context_.cluster().size(); ++rank) {
      std::vector<std::uint64_t> part =
          rank == context_.cluster().rank() ? own : std::vector<std::uint64_t>();
      hand_over(context_.cluster(), part, rank);
      all.insert(all.end(), part.begin(), part.end());
    }
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  void finish() {
    const Alphabet& alphabet = input_.alphabet;
    const std::vector<BitWord> links = merged_links(context_, network_);
    const Contents contents = contents_.merged(context_.cluster());
    if (contents.messages == 0)
      throw InputError(input_.table.path() + ": no row has two cells to connect");
    const std::uint64_t before =
        input_.earlier ? contents_from(input_.earlier->record("result")).messages : 0;
    if (const std::uint64_t left = rows_ + before - contents.messages; left > 0)
      context_.notice(fmt::format("{} left out, as a message needs two cells",
                                  counted(left, "row is", "rows are")));

    Digest digest;
    for (const datasets::Column& column : alphabet.schema().features)
      digest.add(Json(column.categories).dump());
    digest.add(to_json(contents).dump()).add(std::span(links));
    const std::uint64_t connections = count_connections(links);
    result_ = {{"digest", digest.hex()},
               {"rows", rows_},
               {"clusters", alphabet.starts().size() - 1},
               {"fanals", alphabet.fanals()},
               {"connections", connections},
               {"density", density(connections, alphabet.starts())}};
    result_.update(to_json(contents));
    add_left_out(alphabet.schema(), input_.table.left_out(), nullptr, result_);
    const std::vector<std::uint64_t> hashes = short_messages(contents);
    write_model_file(context_, output_, memory_format, record_, result_, [&](store::Writer& file) {
      file.record("schema", to_json(alphabet.schema()));
      write_links(file, links, alphabet.fanals());
      write_short_messages(file, hashes);
    });
  }

  Context& context_;
  std::string output_;
  Input input_;
  Speller speller_;
  kernel::Network network_;
  Contents contents_;       // this rank's share
  std::uint64_t rows_ = 0;  // that all ranks are past
  bool ends_early_ = false;
  Json record_, result_;
};

void check(Context& context, const Options& options, bool reads_all) {
  if (!reads_all) return datasets::check_first_lines(options.texts("data"), reading_of(options));
  const Input input(context, options);
}

}  // namespace

datasets::Reading reading_of(const Options& options) {
  datasets::Reading made = reading_to_store(options);
  made.holds_symbols = true;
  return made;
}

JobKind train_kind() {
  return {"train clique",
          "Store a table's rows in a clustered clique network, to complete others from",
          "tessera train clique parts.csv -o parts.h5",
          train_options,
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<TrainJob>(context, options);
          },
          describe_result,
          check,
          {{"setup", "store", "merge"},
           "the rows, by reading the files several times over",
           datasets::repeat_files,
           [](const Json& result) { return Scaling::Work{result.at("rows")}; }}};
}

}  // namespace tessera::clique
