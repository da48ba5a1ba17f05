printf '#!/bin/sh\nprintf "%%s%%s\\n" "$1" "$1"\n' > twice.sh
printf 'cp twice.sh executable\nchmod +x executable\n' > compile.sh
