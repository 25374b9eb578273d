#pragma once

// What a downstream program includes, as <trigfarm/trigfarm.hpp>, to read results live or from files.
#include "reco/strips/clusters.hpp"
#include "results/consumer.hpp"
#include "results/repeat_filter.hpp"
#include "results/result_file.hpp"
