// templates SECONDS: spends that long in deeply inlined code of the standard library.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <vector>

static size_t count_words(const std::string &text)
{
	static const std::regex word("([a-z]+)-([0-9]+)");
	std::map<std::string, std::vector<int>> numbers;
	size_t distinct = 0;

	for (std::sregex_iterator match(text.begin(), text.end(), word), end; match != end; ++match)
		numbers[match->str(1)].push_back(std::stoi(match->str(2)));
	for (auto &entry : numbers) {
		std::vector<int> &list = entry.second;

		std::stable_sort(list.begin(), list.end());
		distinct +=
			static_cast<size_t>(std::unique(list.begin(), list.end()) - list.begin());
	}
	return distinct;
}

int main(int argc, char **argv)
{
	using clock = std::chrono::steady_clock;
	auto end = clock::now() + std::chrono::seconds(argc > 1 ? std::stoi(argv[1]) : 1);
	std::mt19937 random(static_cast<unsigned>(argc));
	size_t total = 0;

	while (clock::now() < end) {
		std::string text;

		for (int i = 0; i < 5000; i++)
			text += std::string(1 + random() % 9,
					    static_cast<char>('a' + random() % 26)) +
				"-" + std::to_string(random() % 1000) + " ";
		total += count_words(text);
	}
	std::printf("%zu\n", total);
}
