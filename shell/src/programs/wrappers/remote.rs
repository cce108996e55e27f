//! Programs that run a command on another machine or in a container.

use super::{Inner, first_operand, following};
use crate::options::{Options, before_subcommand, is_among};

const CONTAINERS: &str = "docker podman nerdctl docker-compose podman-compose";
const CONTAINER_VALUED: &str = "-e -u -w -v -p -c -n -l -h -m --env --env-file --user --workdir \
    --volume --volumes-from --mount --name --network --net --container --namespace --context \
    --publish --platform --entrypoint --label --hostname --memory --cpus --gpus --add-host \
    --cap-add --cap-drop --device --pid --ipc --pull --restart --security-opt --shm-size --tmpfs \
    --ulimit --index";

pub(crate) fn is_remote(program: &str) -> bool {
    is_among(program, CONTAINERS)
        || is_among(program, "ssh kubectl oc lxc incus multipass vagrant heroku fly flyctl gcloud")
        || is_among(program, "aws az ansible pssh parallel-ssh pdsh clush")
}

pub(super) fn inner<'a>(program: &str, args: &[String]) -> Option<Inner<'a>> {
    let end = args.len();
    let words = |start: usize| Inner::Words(start.min(end)..end, None);
    let code = |at: usize| Inner::Code(at..end.min(at + 1));
    match program {
        "ssh" => {
            const VALUED: &str = "-p -i -l -o -F -J -L -R -D -b -c -E -S -W";
            // Options may follow the host too.
            Some(match first_operand(args, first_operand(args, 0, VALUED) + 1, VALUED) {
                start if start < end => Inner::Code(start..end),
                _ => Inner::Input,
            })
        }
        "vagrant" | "fly" | "flyctl" | "gcloud" => {
            following(args, "ssh")?;
            let attached = args.iter().find_map(|arg| arg.strip_prefix("--command="));
            let attached = attached.map(|line| Inner::Text(line.to_owned()));
            attached.or(following(args, "-c -C --command").map(code))
        }
        "aws" | "az" => {
            following(args, "execute-command run-command")?;
            following(args, "--command --scripts").map(code)
        }
        "ansible" => {
            let options = Options::new(args, "-m -a --module-name --args");
            let module = options.value("-m --module-name").unwrap_or("command");
            is_among(module.rsplit('.').next()?, "command shell raw").then_some(())?;
            options.value("-a --args").map(|line| Inner::Text(line.to_owned()))
        }
        "pssh" | "parallel-ssh" | "pdsh" | "clush" => {
            Some(Inner::Code(first_operand(args, 0, "-h -H -l -p -t -o -e -w -x -g -f -O")..end))
        }
        "heroku" => {
            let start = first_operand(args, following(args, "run")?, "-a -r --app --remote");
            Some(Inner::Code(start..end))
        }
        _ => {
            let mut verb = first_operand(args, 0, before_subcommand(program));
            if is_among(args.get(verb)?, "compose container") {
                verb = first_operand(args, verb + 1, before_subcommand("docker-compose"));
            }
            is_among(args.get(verb)?, "exec run").then_some(())?;
            let dashes = following(args, "--").filter(|_| !is_among(program, CONTAINERS));
            // The first operand is the container or the image.
            Some(words(dashes.unwrap_or(first_operand(args, verb + 1, CONTAINER_VALUED) + 1)))
        }
    }
}
