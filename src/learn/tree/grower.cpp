#include "learn/tree/grower.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/text.hpp"

namespace tessera::tree {
namespace {

kernel::Split split_at(const char* bytes) {
  kernel::Split split;
  std::memcpy(&split, bytes, sizeof split);
  return split;
}

}  // namespace

Grower::Grower(Context& context, TreeBuilder& builder, kernel::Backend& backend,
               const RowStore& rows, Fetch fetch, Seconds& seconds, const RowBlocks* blocks)
    : context_(context),
      builder_(builder),
      backend_(backend),
      rows_(rows),
      fetch_(std::move(fetch)),
      seconds_(seconds),
      criteria_(builder.growth().criteria),
      scatters_(settings_.given.scatters && !settings_.streaming && context.cluster().size() > 1),
      subtracts_(!settings_.streaming && (settings_.kind != Kind::forest || builder.picks() == 0)),
      has_categories_(std::ranges::any_of(binning_.features(), &kernel::Feature::categorical)),
      features_(device_, binning_.features()),
      device_places_(device_, places_),
      feature_places_(device_, binning_.places_of_features()),
      placed_(device_, binning_.placed()),
      histograms_{scale_.sums,
                  device_places_.data(),
                  static_cast<int>(places_.size()),
                  places_.back().first + places_.back().bins + std::size_t{1},
                  nullptr,
                  features_.data(),
                  placed_.size() > 0 ? placed_.data() : nullptr,
                  builder.picks(),
                  placed_.size() > 0 ? feature_places_.data() : nullptr},
      sketches_(blocks == nullptr
                    ? nullptr
                    : std::make_unique<SketchPass>(
                          device_, context.cluster(), backend, *blocks,
                          kernel::Sketches{.capacity = settings_.bins,
                                           .features = histograms_.place_count,
                                           .classes = std::max(scale_.sums.classes, 1)})),
      max_slots_(slots_that_fit()) {
  if (scatters_ && !device_.gpu) {
    exchange_.emplace(context.cluster(), device_.threads, histograms_);
  }
  // Room for the deepest level at once, as a GPU is slow to allocate.
  if (!settings_.streaming && settings_.max_depth <= 12) {
    const auto root_rows = static_cast<std::size_t>(builder_.rows_of(0));
    reserve(std::min({max_slots_, std::size_t{1} * builder.roots() << (settings_.max_depth - 1),
                      root_rows * builder.roots()}));
    if (subtracts_) room_in(parents_, device_, cells_.size());
  }
  restart();
}

void Grower::restart() {
  criteria_ = builder_.growth().criteria;
  parent_slots_.clear();
  first_stale_ = 0;
  plan();
}

// All ranks get one number, as their groups must match. If scattering has no room, rank 0 merges.
std::size_t Grower::slots_that_fit() {
  const std::size_t width = criteria_.sums.width();
  std::size_t bytes = histograms_.slot_size() * sizeof(Sum) * (scatters_ ? 4 : 2) +
                      places_.size() * (sizeof(kernel::Candidate) + width * sizeof(Sum));
  if (sketches_) bytes += sketches_->slot_bytes();
  // A group is searched in one step, and a stop waits for that. Where a pass over the rows means
  // reading them back, fewer groups matter more.
  const bool is_large = device_.gpu || rows_.spilled_bytes() > 0;
  std::array<std::uint64_t, 2> memory{context_.memory(),
                                      std::uint64_t{is_large ? 2048U : 256U} << 20U};
  context_.cluster().all_reduce(host_view(memory), Reduction::min);
  const std::size_t room = memory[0] / 8 * 3;
  // A CPU's messages are small, so the room for them is no part of a step's work.
  const std::size_t worked = scatters_ && !device_.gpu ? bytes / 2 : bytes;
  if (room / bytes >= 2) return std::clamp<std::size_t>(memory[1] / worked, 2, room / bytes);
  if (std::exchange(scatters_, false)) return slots_that_fit();
  throw InputError(fmt::format(
      "the histograms need --memory {:.0f}M, and {} is allowed; raise that, or lower --{}",
      std::ceil(static_cast<double>(bytes) * 16 / 3 / (1 << 20) + 0.01),
      format_size(static_cast<double>(memory[0])), settings_.streaming ? "centroids" : "bins"));
}

kernel::Histograms Grower::searched_layout() const {
  return exchange_ ? exchange_->own_layout() : histograms_;
}

void Grower::reserve(std::size_t slots) {
  const std::size_t width = criteria_.sums.width();
  room_in(cells_, device_, slots * searched_layout().slot_size());
  const int rank = context_.cluster().rank();
  const std::size_t places = exchange_ ? first_place(rank + 1) - first_place(rank) : places_.size();
  room_in(candidates_, device_, slots * places);
  room_in(scratch_, device_, slots * places * width);
  histograms_.cells = cells_.data();
}

// Up to so many rows, a node is searched faster by its rows than by a histogram.
Sum Grower::max_small_rows() const {
  if (rows_.is_sparse())
    return static_cast<Sum>(static_cast<double>(histograms_.slot_size()) /
                            (2 * rows_.mean_entries() + 2));
  return criteria_.criterion == kernel::Criterion::newton ? 50
                                                          : 100 * std::max(scale_.sums.classes, 2);
}

// Small nodes cost another pass over the rows, but need no histograms.
void Grower::group_small_nodes(std::vector<int>& open) {
  if (device_.gpu || settings_.streaming || context_.cluster().size() > 1 || rows_.chunks() > 1)
    return;
  const auto is_small = [&, most = max_small_rows()](int number) {
    const int parent = builder_.nodes()[number].parent;
    return builder_.rows_of(parent_slots_.contains(parent) ? parent : number) <= most;
  };
  Group small{{}, {}, true};
  std::ranges::copy_if(open, std::back_inserter(small.nodes), is_small);
  if (std::cmp_less(small.nodes.size() * histograms_.slot_size(),
                    2 * builder_.rows_of(0) * builder_.roots()))
    return;
  std::erase_if(open, is_small);
  if (!small.nodes.empty()) groups_.push_back(std::move(small));
}

// Of two children whose parent's histogram is kept, only the smaller is counted.
void Grower::plan() {
  first_stale_ = std::min(first_stale_, builder_.first_live());
  std::vector<int> open = builder_.branch();
  group_small_nodes(open);
  const std::size_t small_groups = groups_.size();
  const std::vector<BuildNode>& nodes = builder_.nodes();
  std::vector<int> derived;
  const auto close_group = [&] {
    if (!groups_.empty())
      groups_.back().nodes.insert(groups_.back().nodes.end(), derived.begin(), derived.end());
    derived.clear();
  };
  for (const int number : open) {
    const auto kept = parent_slots_.find(nodes[number].parent);
    int sibling = -1;
    if (kept != parent_slots_.end()) {
      const int left = nodes[kept->first].left;
      const int larger = builder_.rows_of(left) > builder_.rows_of(left + 1) ? left : left + 1;
      if (number != larger && nodes[larger].open) continue;
      if (number == larger) sibling = 2 * left + 1 - larger;
    }
    if (groups_.size() == small_groups ||
        groups_.back().nodes.size() + derived.size() + (sibling < 0 ? 1 : 2) > max_slots_) {
      close_group();
      groups_.emplace_back();
    }
    Group& group = groups_.back();
    group.nodes.push_back(sibling < 0 ? number : sibling);
    if (sibling < 0) continue;
    group.siblings.push_back({kept->second, static_cast<int>(group.nodes.size()) - 1});
    derived.push_back(number);
  }
  close_group();
  keeps_level_ = groups_.size() == small_groups + 1 && subtracts_;
  if (!done()) begin_group();
}

void Grower::update_routes(std::span<const int> counted) {
  const std::vector<BuildNode>& nodes = builder_.nodes();
  if (routes_.size() < nodes.size()) {
    room_in(routes_, device_, std::max<std::size_t>(2 * nodes.size(), 4096));
    first_stale_ = 0;
  }
  for (const int number : counted) first_stale_ = std::min(first_stale_, number);
  std::vector<kernel::Route> routes;
  routes.reserve(nodes.size() - first_stale_);
  for (const BuildNode& node : std::span(nodes).subspan(first_stale_))
    routes.push_back({node.left < 0 ? -1 : node.split.feature, node.left, -1, node.split.goes_left,
                      node.split.threshold});
  for (int slot = 0; slot < std::ssize(counted); ++slot)
    routes[counted[slot] - first_stale_].slot = slot;
  device_.copy(routes_.view().slice(first_stale_, routes.size()), host_view(routes));
  first_stale_ = counted.empty() ? 0 : std::ranges::min(counted);
}

const kernel::Route* Grower::routes() {
  update_routes({});
  return routes_.data();
}

void Grower::begin_group() {
  const Group& group = groups_.front();
  update_routes(std::span(group.nodes).first(group.counted()));
  if (builder_.picks() > 0) {
    std::vector<int> picks;
    for (const int number : group.nodes) builder_.append_picks(number, picks);
    histograms_.picks = upload(picks_, picks);
  }
  if (group.is_small) return;
  reserve(group.nodes.size());
  next_chunk_ = 0;
  if (exchange_) return exchange_->begin_group(group.counted());
  // Threads clear the slots as they come to them.
  histograms_.is_blank = !sketches_ && rows_.chunks() > 0;
  if (!histograms_.is_blank)
    device_.zero(cells_.view().slice(0, group.counted() * histograms_.slot_size()));
  if (!sketches_) return;
  sketches_->begin(group.counted(), max_slots_);
  room_in(edges_, device_, group.counted() * histograms_.bins);
}

void Grower::count_chunk() {
  const Timed timed(seconds_["compress"]);
  const kernel::Rows rows = fetch_(next_chunk_++);
  if (sketches_) {
    sketches_->add(rows, routes_.data(), histograms_);
  } else if (exchange_) {
    exchange_->count(backend_, rows, routes_.data(), rows_.chunks());
  } else {
    backend_.count(rows, routes_.data(), groups_.front().counted(), histograms_);
    histograms_.is_blank = false;
  }
}

int Grower::first_place(int rank) const {
  if (!scatters_) return rank == 0 ? 0 : histograms_.place_count;
  return first_place_of(places_, rank, context_.cluster().size());
}

std::size_t Grower::first_cell(int rank) const {
  const int feature = first_place(rank);
  return (feature < histograms_.place_count ? places_[feature].first : histograms_.bins) *
         criteria_.sums.width();
}

void Grower::merge() {
  if (groups_.front().is_small) return;
  if (scatters_) return exchange_ ? exchange_->merge(cells_.data()) : scatter_on_gpus();
  context_.reduce(cells_.view().slice(0, groups_.front().counted() * histograms_.slot_size()),
                  Reduction::sum);
  if (sketches_) sketches_->merge();
}

// Each rank's features are packed into a block, all of one size.
void Grower::scatter_on_gpus() {
  const int ranks = context_.cluster().size();
  const int own_rank = context_.cluster().rank();
  const std::size_t slots = groups_.front().counted();
  const auto width = [&](int rank) { return first_cell(rank + 1) - first_cell(rank); };
  std::size_t widest = 1;
  for (int rank = 0; rank < ranks; ++rank) widest = std::max(widest, width(rank));
  const std::size_t cells = max_slots_ * histograms_.slot_size();
  const std::size_t most = std::clamp<std::size_t>(cells / widest / ranks, 1, slots);
  room_in(packed_, device_, most * widest * (ranks + 1));
  for (std::size_t first = 0; first < slots; first += most) {
    const std::size_t count = std::min(most, slots - first), block = count * widest;
    const auto cells_of = [&](int rank) { return histograms_.at(first, 0) + first_cell(rank); };
    for (int rank = 0; rank < ranks; ++rank) {
      device_.copy_rows(packed_.data() + rank * block, width(rank), cells_of(rank),
                        histograms_.slot_size(), width(rank), count);
      device_.zero(
          packed_.view().slice(rank * block + count * width(rank), block - count * width(rank)));
    }
    const View<Sum> own = packed_.view().slice(ranks * block, block);
    context_.reduce_scatter(packed_.view().slice(0, ranks * block), own, Reduction::sum);
    device_.copy_rows(cells_of(own_rank), histograms_.slot_size(), own.data, width(own_rank),
                      width(own_rank), count);
  }
}

// A slot's finding is its split, that one's left sums, and with sketches the slot's totals.
std::size_t Grower::finding_bytes() const {
  return sizeof(kernel::Split) +
         sizeof(Sum) * criteria_.sums.width() * (settings_.streaming ? 2 : 1);
}

// Returns each slot's finding.
std::string Grower::search() {
  const Group& group = groups_.front();
  const std::size_t slots = group.nodes.size();
  const std::size_t width = criteria_.sums.width();
  std::vector<Sum> totals;
  for (const int number : group.nodes)
    totals.insert(totals.end(), builder_.nodes()[number].sums.begin(),
                  builder_.nodes()[number].sums.end());
  // Each copy waits for a GPU, so there is one each way.
  for (const kernel::SiblingPair siblings : group.siblings)
    totals.push_back(std::bit_cast<Sum>(siblings));
  const std::size_t first_penalty = totals.size();
  for (std::size_t slot = 0; has_categories_ && slot < slots; ++slot)
    totals.push_back(std::bit_cast<Sum>(settings_.given.category_penalty *
                                        builder_.chance_gain(group.nodes[slot])));
  const std::size_t first_bound = totals.size();
  for (std::size_t slot = 0; binning_.is_constrained() && slot < slots; ++slot) {
    const kernel::ValueBounds bounds = builder_.nodes()[group.nodes[slot]].bounds;
    totals.insert(totals.end(),
                  {std::bit_cast<Sum>(bounds.lower), std::bit_cast<Sum>(bounds.upper)});
  }
  upload(totals_, totals);
  room_in(found_, device_,
          std::bit_ceil(slots + 255) * (sizeof(kernel::Split) + width * sizeof(Sum)));
  auto* splits = reinterpret_cast<kernel::Split*>(found_.data());
  if (settings_.streaming) {
    device_.copy_rows(totals_.data(), width, histograms_.at(0, histograms_.bins),
                      histograms_.slot_size(), width, slots);
    sketches_->estimate(histograms_, edges_.data());
  }
  const int rank = context_.cluster().rank();
  const kernel::Search search{
      searched_layout(),
      criteria_,
      first_place(rank),
      first_place(rank + 1),
      group.counted(),
      static_cast<int>(slots),
      rows_.is_sparse(),
      parents_.data(),
      reinterpret_cast<const kernel::SiblingPair*>(totals_.data() + slots * width),
      totals_.data(),
      edges_.data(),
      candidates_.data(),
      scratch_.data(),
      splits,
      reinterpret_cast<Sum*>(splits + slots),
      has_categories_ ? totals_.data() + first_penalty : nullptr,
      binning_.is_constrained()
          ? reinterpret_cast<const kernel::ValueBounds*>(totals_.data() + first_bound)
          : nullptr};
  group.is_small ? backend_.search_rows(fetch_(0), routes_.data(), search)
                 : backend_.search(search);
  const std::size_t sum_bytes = width * sizeof(Sum);
  const std::vector<std::byte> found =
      device_.download(found_.view().slice(0, slots * (sizeof(kernel::Split) + sum_bytes)));
  if (settings_.streaming) totals = device_.download(totals_.view().slice(0, slots * width));
  std::string findings;
  const auto append = [&](const void* first, std::size_t bytes) {
    findings.append(static_cast<const char*>(first), bytes);
  };
  for (std::size_t slot = 0; slot < slots; ++slot) {
    append(&found[slot * sizeof(kernel::Split)], sizeof(kernel::Split));
    append(&found[slots * sizeof(kernel::Split) + slot * sum_bytes], sum_bytes);
    if (settings_.streaming) append(&totals[slot * width], sum_bytes);
  }
  return findings;
}

// Lower ranks have earlier places, so the first of equal gains wins, as it does on one rank.
void Grower::agree_on(std::string& findings) const {
  if (!scatters_) {
    findings.resize(groups_.front().nodes.size() * finding_bytes());
    return context_.cluster().broadcast(host_view(findings));
  }
  std::vector<double> gains;
  for (std::size_t at = 0; at < findings.size(); at += finding_bytes())
    gains.push_back(split_at(&findings[at]).gain);
  context_.cluster().keep_best(gains, findings);
}

void Grower::record(const std::string& findings) {
  const Group& group = groups_.front();
  std::vector<Sum> sums((finding_bytes() - sizeof(kernel::Split)) / sizeof(Sum));
  for (std::size_t slot = 0; slot < group.nodes.size(); ++slot) {
    if (!builder_.nodes()[group.nodes[slot]].open) continue;
    const char* finding = &findings[slot * finding_bytes()];
    kernel::Split split = split_at(finding);
    std::memcpy(sums.data(), finding + sizeof split, sums.size() * sizeof(Sum));
    if (settings_.kind != Kind::tree && split.feature >= 0)
      kernel::move_to_middle(split, binning_.features()[split.feature],
                             binning_.edges_of(split.feature));
    builder_.record(group.nodes[slot], split, sums.data(),
                    settings_.streaming ? &sums[sums.size() / 2] : nullptr);
  }
}

void Grower::settle() {
  Stopwatch taken;
  merge();
  seconds_["merge"] += taken.lap();
  std::string findings = scatters_ || context_.cluster().is_root() ? search() : "";
  seconds_["split"] += taken.lap();
  agree_on(findings);
  record(findings);
  seconds_["broadcast"] += taken.lap();

  const Group group = std::move(groups_.front());
  groups_.pop_front();
  if (!done()) {
    begin_group();
  } else {
    parent_slots_.clear();
    for (std::size_t slot = 0; keeps_level_ && slot < group.nodes.size(); ++slot)
      parent_slots_[group.nodes[slot]] = static_cast<int>(slot);
    if (keeps_level_) std::swap(cells_, parents_);
    plan();
  }
  seconds_["compress"] += taken.lap();
}

}  // namespace tessera::tree
