/* SPDX-License-Identifier: Apache-2.0 */
/* templates MS: C++ names of every kind in one stack, the last of them over 1,000 bytes long. */
#include <utility>

#include "workload.h"

namespace shop
{
template <typename T> struct basket {
	template <int... N> FRAME static void weigh(long ms, std::integer_sequence<int, N...>)
	{
		spin(ms);
	}

	FRAME void operator()(long ms) const
	{
		weigh(ms, std::make_integer_sequence<int, 300>());
	}
};

namespace
{
struct till {
	FRAME explicit till(long ms)
	{
		[ms]() FRAME { basket<unsigned>()(ms); }();
	}
};
} // namespace
} // namespace shop

int main(int argc, char **argv)
{
	shop::till open(ms_from(argc, argv));
}
