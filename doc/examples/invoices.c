/* Prints an invoice for each order. It is slow unless it is built with -DBISECT. */
#include <stdio.h>
#include <stdlib.h>

/* These functions are so small that the compiler would otherwise merge them into main. */
#define NOINLINE __attribute__((noinline))

enum { CUSTOMERS = 8000, ORDERS = 400000 };

struct customer {
	int id, discount;
};

static struct customer customers[CUSTOMERS];

static NOINLINE const struct customer *find_customer(int id)
{
	const struct customer *found = customers;

#ifdef BISECT
	for (int left = CUSTOMERS; left > 1; left -= left / 2)
		if (found[left / 2].id <= id)
			found += left / 2;
#else
	while (found->id != id)
		found++;
#endif
	return found;
}

static NOINLINE void print_invoice(int order, const struct customer *customer)
{
	double total = (order % 500 + 9.99) * (100 - customer->discount) / 100;

	if (printf("order %d: customer %d owes %.2f\n", order, customer->id, total) < 0)
		exit(EXIT_FAILURE);
}

int main(void)
{
	for (int i = 0; i < CUSTOMERS; i++)
		customers[i] = (struct customer){ .id = 1000 + 3 * i, .discount = i % 20 };
	for (int order = 0; order < ORDERS; order++)
		print_invoice(order, find_customer(customers[order * 37 % CUSTOMERS].id));
	return 0;
}
