/* Four threads take payments. Each holds the ledger's lock while it waits for the bank. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

/* These functions are so small that the compiler would otherwise merge them into their callers. */
#define NOINLINE __attribute__((noinline))

enum { THREADS = 4, PAYMENTS_EACH = 50, BANK_DELAY_MS = 10 };

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static int paid;

/* Stands in for a request to another machine. */
static NOINLINE int ask_bank(void)
{
	return poll(NULL, 0, BANK_DELAY_MS) == 0;
}

static NOINLINE void charge(void)
{
	pthread_mutex_lock(&ledger_lock);
	paid += ask_bank();
	pthread_mutex_unlock(&ledger_lock);
}

static void *serve(void *unused)
{
	for (int i = 0; i < PAYMENTS_EACH; i++)
		charge();
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, serve, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%d payments\n", paid);
	return 0;
}
