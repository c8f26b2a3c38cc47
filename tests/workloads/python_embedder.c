/* embedder CODE: runs it in a libpython that is linked in. */
#include <Python.h>

int main(int argc, char **argv)
{
	Py_Initialize();
	return argc != 2 || PyRun_SimpleString(argv[1]) || Py_FinalizeEx();
}
