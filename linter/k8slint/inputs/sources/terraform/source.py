"""The Terraform source, in which each release and each manifest is one deployment."""

from collections.abc import Iterator

from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import Source
from k8slint.inputs.sources.run import Run
from k8slint.inputs.sources.terraform.layout import CODE_ENDINGS
from k8slint.inputs.system.workspace import Listing


class Terraform(Source):
    endings = (*CODE_ENDINGS, ".tfvars", ".tfvars.json", "terragrunt.hcl")

    def find(self, listing: Listing, run: Run) -> Iterator[Deployment]:
        """Yield one deployment that lists a folder's Terraform files. `complete` reads them."""
        names = sorted(name for name in listing.files if name.endswith(self.endings))
        if names and ".terraform" not in listing.folder.split("/"):
            folder = run.workspace.real(listing.folder)
            paths = tuple(map(Listing(folder).path_of, names))
            yield Deployment(paths[0], path=folder, generator_files=paths)

    def complete(self, found: list[Deployment], run: Run) -> list[Deployment]:
        from k8slint.inputs.sources.terraform.roots import deployments_in

        paths = [path for folder in found for path in folder.generator_files]
        return list(deployments_in(paths, run))

    def has_part(self, folder: str, path: str, run: Run) -> bool:
        is_own_folder = run.workspace.real(path, "..") == run.workspace.real(folder)
        return path.endswith(self.endings) and is_own_folder and run.workspace.is_file(path)
