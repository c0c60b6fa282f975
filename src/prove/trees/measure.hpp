// Set inversion of trees and Tsetlin machines. The search for trees gives the bounds, the verdict
// and the digest. A paving follows only where boxes are asked for.
#pragma once

#include "prove/invert.hpp"

namespace tessera::prove::trees {

// Whether that search serves these parameters. The others are about a paving itself.
bool suits_search(const SearchParameters& given, const Problem& problem);
// Calls no collective. Throws InputError.
std::unique_ptr<Inversion> make_measure_job(Context& context, const SearchParameters& given,
                                            Problem problem);

// These take the state in a checkpoint of `invert` or `compare`.
bool is_measure_state(const Document& state);
Chart measure_chart(const Document& state);
// Throws InputError if the job cannot go on to the goal that is given.
void check_measure_goal(const SearchParameters& given, const Document& state);

}  // namespace tessera::prove::trees
