#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# The C++ compiler on templates: a large program whose deep stacks hardly ever repeat.
exec g++ -std=c++20 -O2 -S -o /dev/null -x c++ - <<'SOURCE'
#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <ranges>
#include <sstream>
#include <unordered_map>
#include <variant>

template <typename Key> std::string tally(unsigned seed)
{
	std::mt19937 random(seed);
	std::unordered_map<Key, std::deque<std::variant<Key, std::string>>> groups;
	std::multimap<std::size_t, Key> by_size;
	std::vector<Key> keys(1000);
	std::ostringstream text;

	std::ranges::generate(keys, [&] { return Key(random() % 97); });
	std::ranges::stable_sort(keys);
	for (Key key : keys | std::views::reverse)
		groups[key].emplace_back(std::to_string(key));
	for (auto &[key, group] : groups)
		by_size.emplace(group.size(), key);
	for (auto &[size, key] : by_size)
		text << key << ' ' << size << '\n';
	return text.str();
}

std::string all(unsigned seed)
{
	return tally<int>(seed) + tally<double>(seed);
}
SOURCE
