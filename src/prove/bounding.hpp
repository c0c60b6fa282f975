// Joins a problem's bounds to the kernels that classify and split boxes.
#pragma once

#include "kernels/sivia/frontier.hpp"
#include "prove/parameters.hpp"

namespace tessera::prove {

// On a grid, the last so many halvings of a box are made at once.
inline constexpr int grid_fan_bits = 8;

std::unique_ptr<kernels::Frontier> make_frontier(const kernels::Device& device, std::size_t memory,
                                                 const Problem& problem, const Settings& settings);

kernels::FrontierPlan<double> plan_in_double(const kernels::Device& device, const Problem& problem,
                                             const Settings& settings);

// For each point, the first box around it that is proved inner as the widest side is halved again
// and again; or nothing. No goal has a part in that.
std::vector<kernels::Cells> inner_boxes_at(const Problem& problem, Settings settings,
                                           const kernels::Cells& points);

// An inner box within one of which a share is proved to be in the set, as small as need be; or
// nothing.
kernels::Cells inner_box_within(const Problem& problem, Settings settings,
                                const kernels::Cells& box);

}  // namespace tessera::prove
