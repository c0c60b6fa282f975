#include "art/feed.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "art/network.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "datasets/target.hpp"
#include "store/damage.hpp"

namespace tessera::art {
namespace {

constexpr std::size_t most_describing_classes = 100;
constexpr std::size_t least_kept_pairs = 1 << 24;

}  // namespace

Feed::Feed(Context& context, const Options& options, const Settings& settings)
    : context_(context),
      settings_(settings),
      fits_unlabelled_(!settings.supervised),
      tell_([&context](const std::string& notice) { context.notice(notice); }) {
  const datasets::Readers readers = datasets::readers_of(context);
  const datasets::Reading reading(options);
  const datasets::Schema* known = settings.earlier ? &settings.earlier->schema : nullptr;
  if (settings.from_pipe) {
    pipe_ = std::make_unique<datasets::Pipe>(readers, options.texts("data")[0], reading,
                                             settings.batch_rows);
    table_ = pipe_->next(known);
  } else {
    table_ = std::make_unique<datasets::Table>(readers, options.texts("data"), reading, known);
  }
  left_out_ = table_->left_out();
  schema_ = known != nullptr ? *known : table_->schema();
  partition_ = {settings.seed, table_->rows(), settings.holdout, 0};
  if (settings.earlier) {
    if (settings.supervised) table_->require_labels();
    for (const std::string& notice : table_->notices()) tell_(notice);
    context.notices(datasets::holdout_notices(options, options.text("from")));
    if (!options.is_changed("vigilance") &&
        settings.vigilances[0] != parse_real(options.text("vigilance")))
      context.notice(fmt::format("--vigilance is at its default, so the model's {} holds",
                                 settings.vigilances[0]));
    encoder_ = settings.earlier->encoder;
    classes_ = settings.earlier->classes;
    keep_table();
    return;
  }
  const datasets::Profile profile = this->profile();
  std::vector<std::string> notices = table_->notices();
  name_classes(profile, notices);
  if (!settings.supervised && schema_.label_position && reading.label.empty()) {
    notices.push_back(
        fmt::format("{}: the last column, {}, is taken as a label and not clustered on; --label "
                    "none says otherwise",
                    table_->path(), quoted_text(schema_.label_column().name)));
  }
  for (const std::string& notice : notices) tell_(notice);
  encoder_ = Encoder::fit(*table_, profile, settings);
  keep_table();
}

datasets::Profile Feed::profile() const {
  return datasets::profile(
      datasets::readers_of(context_), *table_, partition_, false,
      fits_unlabelled_ ? datasets::Unlabelled::kept : datasets::Unlabelled::left_out);
}

// A pipe's first batch may lack classes, and they are added as they come.
void Feed::name_classes(const datasets::Profile& profile, std::vector<std::string>& notices) {
  if (settings_.supervised) table_->require_labels();
  if (settings_.supervised && !pipe_) {
    classes_ = fit_target(*table_, profile, settings_.task, notices).classes;
    if (classes_.empty())
      throw InputError(fmt::format(
          "{}: the label {} is a measurement, and ARTMAP learns only classes; if its numbers name "
          "those, give --task classification",
          table_->path(), quoted_text(schema_.label_column().name)));
  } else if (table_->has_labels() &&
             (settings_.supervised || profile.label.counts.size() <= most_describing_classes)) {
    for (const auto& entry : profile.label.counts)
      classes_.push_back(schema_.label_column().spell(entry.first));
  }
}

int Feed::class_of(double label) {
  if (std::isnan(label) || (classes_.empty() && !settings_.supervised)) return -1;
  if (const auto known = class_numbers_.find(label); known != class_numbers_.end())
    return known->second;
  const std::string name = table_->schema().label_column().spell(label);
  for (; placed_ < classes_.size(); ++placed_) class_places_.emplace(classes_[placed_], placed_);
  const std::size_t number = class_places_.contains(name) ? class_places_[name] : classes_.size();
  if (number == classes_.size()) {
    if (!settings_.supervised && number >= most_describing_classes) return -1;
    classes_.push_back(name);
  }
  return class_numbers_[label] = static_cast<int>(number);
}

bool Feed::next_table() {
  std::unique_ptr<datasets::Table> next = pipe_->next(&schema_);
  if (!next) return false;
  rows_before_ += table_->rows();
  table_ = std::move(next);
  left_out_ += table_->left_out();
  row_ = 0;
  class_numbers_.clear();
  for (const std::string& notice : table_->notices()) tell_(notice);
  keep_table();
  return true;
}

kernel::RowStore Feed::labelled_rows(const datasets::Batch& batch,
                                     const std::function<double(std::size_t)>& class_in) const {
  std::vector<std::uint32_t> rows;
  std::vector<int> classes;
  for (std::uint32_t row = 0; row < batch.labels.size(); ++row) {
    if (partition_(batch.first_row + row) != datasets::Part::training) continue;
    if (const double own = class_in(row); own >= 0) {
      rows.push_back(row);
      classes.push_back(static_cast<int>(own));
    }
  }
  kernel::RowStore store;
  encoder_.append(batch, rows, context_.device().threads, store);
  store.labels = std::move(classes);
  return store;
}

void Feed::keep_table() {
  if (!pipe_ || !settings_.relabels) return;
  kernel::RowStore& all = kept_.emplace_back();
  table_->read_all([&](const datasets::Batch& batch) {
    const kernel::RowStore more =
        labelled_rows(batch, [&](std::size_t row) { return class_of(batch.labels[row]); });
    std::ranges::copy(more.pairs, std::back_inserter(all.pairs));
    std::ranges::copy(more.sizes, std::back_inserter(all.sizes));
    std::ranges::copy(more.labels, std::back_inserter(all.labels));
  });
  for (kept_pairs_ += all.pairs.size(); kept_pairs_ - kept_[0].pairs.size() >= least_kept_pairs;
       kept_.pop_front())
    kept_pairs_ -= kept_[0].pairs.size();
}

void Feed::revisit(const std::function<void(const kernel::Rows&)>& visit) const {
  const Cluster& cluster = context_.cluster();
  for (std::size_t at = cluster.rank(); at < kept_.size(); at += cluster.size())
    visit(kept_[at].rows());
  if (pipe_) return;
  datasets::Target target;
  target.classes = classes_;
  datasets::Truth truth_of(target, *table_);
  table_->read_share([&](const datasets::Batch& batch) {
    const auto class_in = [&](std::size_t row) {
      return truth_of(batch.labels[row], batch.places[row]);
    };
    visit(labelled_rows(batch, class_in).rows());
  });
}

void Feed::add(const datasets::Batch& batch, std::size_t first, std::size_t end, Meal& meal) {
  std::vector<std::uint32_t> rows;
  for (auto row = static_cast<std::uint32_t>(first); row < end; ++row) {
    if (partition_(batch.first_row + row) != datasets::Part::training) continue;
    const int own = batch.labels.empty() ? -1 : class_of(batch.labels[row]);
    if (settings_.supervised && own < 0) continue;
    rows.push_back(row);
    meal.classes.push_back(own);
    meal.numbers.push_back(rows_before_ + batch.first_row + row + 1);
  }
  kernel::RowStore& store = meal.rows;
  std::size_t kept = store.sizes.size();
  doubts_ += encoder_.append(batch, rows, context_.device().threads, store);

  // A row of zeros would resonate with any category, and wipe it out.
  const std::size_t width = encoder_.width();
  for (std::size_t at = kept; at < store.sizes.size(); ++at) {
    empty_ += store.sizes[at] == 0 ? 1 : 0;
    if (store.sizes[at] == 0) continue;
    if (kept < at) std::copy_n(&store.pairs[at * width], width, &store.pairs[kept * width]);
    store.sizes[kept] = store.sizes[at];
    store.labels[kept] = settings_.supervised ? meal.classes[at] : 0;
    meal.classes[kept] = meal.classes[at];
    meal.numbers[kept++] = meal.numbers[at];
  }
  store.pairs.resize(kept * width);
  for (auto* values : {&store.sizes, &store.labels, &meal.classes}) values->resize(kept);
  meal.numbers.resize(kept);
}

Meal Feed::take(std::size_t most) {
  Meal meal;
  if (pipe_ && row_ == table_->rows()) {
    std::array has_come{pipe_->has_come() ? 1 : 0};
    context_.cluster().broadcast(host_view(has_come));
    has_ended_ = has_come[0] == 1 && !next_table();
  }
  const std::uint64_t end = std::min<std::uint64_t>(row_ + most, table_->rows());
  meal.rows.pairs.reserve((end - row_) * encoder_.width());
  while (row_ < end) {
    if (parsed_.empty()) {
      const std::size_t first = table_->batch_of(row_);
      table_->read_all([&](datasets::Batch& batch) { parsed_.push_back(std::move(batch)); }, first,
                       first + context_.device().threads);
    }
    const datasets::Batch& batch = parsed_.front();
    const std::size_t stop = std::min<std::uint64_t>(batch.rows, end - batch.first_row);
    add(batch, row_ - batch.first_row, stop, meal);
    row_ = batch.first_row + stop;
    if (stop == batch.rows) parsed_.pop_front();
  }
  if (!pipe_ && row_ == table_->rows()) has_ended_ = true;
  return meal;
}

void Feed::rewind(bool is_first_time) {
  if (is_first_time) {
    const std::string range = encoder_.binary ? "0 and 1"
                              : settings_.domain.empty()
                                  ? "the range of the first rows (see --domain)"
                                  : "--domain";
    context_.notices(doubts_.notices(table_->path(), range));
    if (empty_ > 0)
      context_.notice(
          fmt::format("training leaves out {} of only zeros; --complement yes keeps them",
                      counted(empty_, "row")));
  }
  if (pipe_) return;
  parsed_.clear();
  row_ = 0;
  has_ended_ = false;
}

datasets::LeftOut Feed::left_out() const {
  return {settings_.supervised ? left_out_.unlabelled : 0, left_out_.bad_lines,
          left_out_.commented_out};
}

Json Feed::bookmark() const {
  Json mark{
      {"row", row_},
      {"has_ended", has_ended_},
      {"classes", classes_},
      {"fits_unlabelled", fits_unlabelled_},
      {"odd", {doubts_.missing, doubts_.clamped, doubts_.unseen, left_out_.unlabelled, empty_}}};
  if (pipe_) mark.update(pipe_->bookmark());
  return mark;
}

void Feed::seek(const Json& bookmark) {
  // A job ends with the encoder that it began with.
  const bool fitted = bookmark.value("fits_unlabelled", false);
  if (std::exchange(fits_unlabelled_, fitted) != fitted && !settings_.earlier)
    encoder_ = Encoder::fit(*table_, profile(), settings_);
  if (pipe_) pipe_->seek(bookmark, [this] { return next_table(); });
  row_ = bookmark.at("row");
  has_ended_ = bookmark.at("has_ended");
  bookmark.at("classes").get_to(classes_);
  class_places_.clear();
  placed_ = 0;
  store::expect(row_ <= table_->rows());
  const Json& odd = bookmark.at("odd");
  doubts_ = {odd.at(0), odd.at(1), odd.at(2)};
  empty_ = odd.at(4);
}

}  // namespace tessera::art
