/* SPDX-License-Identifier: Apache-2.0 */
/* Containers, streams, exceptions and much inlining, for MS milliseconds. */

#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "workload.h"

namespace shop
{

struct Cart {
	std::map<std::string, std::vector<double>> prices;

	FRAME void fill()
	{
		for (int i = 0; i < 400; i++) {
			std::ostringstream name;

			name << "item " << i * 7919 % 101 << ' ' << i % 3 / 7.0;
			prices[name.str()].push_back(i * 31 % 17);
		}
	}

	FRAME void check() const
	{
		std::vector<std::string> names;

		for (const auto &item : prices)
			names.emplace_back(item.first.rbegin(), item.first.rend());
		std::sort(names.begin(), names.end(),
		          [](const auto &a, const auto &b) { return a.substr(1) < b.substr(1); });
		throw std::runtime_error(names.front());
	}
};

} // namespace shop

int main(int argc, char **argv)
{
	CHECK(write(STDOUT_FILENO, "held\n", 5) == 5);
	FOR_CPU_MS(ms_from(argc, argv))
		try {
			shop::Cart cart;

			cart.fill();
			cart.check();
		} catch (const std::exception &) {
		}
}
