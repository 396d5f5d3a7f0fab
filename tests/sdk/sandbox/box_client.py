"""Drives `box_default` with Box's Python client. Arguments: the service's URL, a token."""

import hashlib
import io
import sys
from datetime import UTC, datetime

import box_sdk_gen as sdk

url, token = sys.argv[1:]
box = sdk.BoxClient(sdk.BoxDeveloperTokenAuth(token)).with_custom_base_urls(
    sdk.BaseUrls(base_url=url, upload_url=url, oauth_2_url=url)
)

assert box.users.get_user_me().name == "Sandbox Agent"
folder = box.folders.create_folder("Scans", sdk.CreateFolderParent("0"))
assert isinstance(folder.created_at, datetime) and folder.parent.name == "All Files"
try:
    box.folders.create_folder("Scans", sdk.CreateFolderParent("0"))
except sdk.BoxAPIError as error:
    assert error.response_info.code == "item_name_in_use"
    assert error.response_info.context_info["conflicts"][0]["id"] == folder.id
else:
    raise AssertionError("made two folders of one name")

by_offset = [box.folders.get_folder_items("0", limit=2, offset=at) for at in (0, 2, 4)]
names = [item.name for page in by_offset for item in page.entries]
assert names == ["Accounts", "Maintenance", "Old Menus", "Recipes", "Scans", "invoice-003.txt"]
first = box.folders.get_folder_items("0", usemarker=True, limit=4)
rest = box.folders.get_folder_items("0", usemarker=True, marker=first.next_marker)
assert [item.name for item in first.entries + rest.entries] == names and rest.next_marker is None

content = bytes(range(256)) * 4096
attributes = sdk.UploadFileAttributes("oven.bin", sdk.UploadFileAttributesParentField(folder.id))
file = box.uploads.upload_file(attributes, io.BytesIO(content)).entries[0]
assert file.sha_1 == hashlib.sha1(content).hexdigest()
renamed = sdk.UploadFileVersionAttributes("oven-2.bin")
box.uploads.upload_file_version(file.id, renamed, io.BytesIO(b"newer"), if_match=file.etag)
assert box.downloads.download_file(file.id).read() == b"newer"
assert box.downloads.download_file(file.id, version=file.file_version.id).read() == content

favorites = box.collections.get_collections().entries[0]
box.files.update_file_by_id(
    file.id,
    tags=["scan"],
    shared_link=sdk.UpdateFileByIdSharedLink(access=sdk.UpdateFileByIdSharedLinkAccessField.OPEN),
    collections=[sdk.UpdateFileByIdCollections(id=favorites.id)],
)
[found] = box.search.search_for_content(query="OVEN-2").entries
assert isinstance(found, sdk.FileFull) and found.tags == ["scan"] and found.shared_link.url
assert [item.id for item in box.collections.get_collection_items(favorites.id).entries] == [file.id]

subject = sdk.CreateCommentItem(file.id, sdk.CreateCommentItemTypeField.FILE)
comment = box.comments.create_comment("Blurred", subject)
box.comments.update_comment_by_id(comment.id, message="Sharp")
assert [it.message for it in box.comments.get_file_comments(file.id).entries] == ["Sharp"]
box.comments.delete_comment_by_id(comment.id)

due = datetime(2030, 1, 1, tzinfo=UTC)
subject = sdk.CreateTaskItem(id=file.id, type=sdk.CreateTaskItemTypeField.FILE)
task = box.tasks.create_task(subject, message="Look", due_at=due)
assert [it.due_at for it in box.tasks.get_file_tasks(file.id).entries] == [due]
box.tasks.delete_task_by_id(task.id)

hub = box.hubs.create_hub_v2025_r0("Ovens")
add = sdk.HubItemOperationV2025R0(
    sdk.HubItemOperationV2025R0ActionField.ADD, sdk.FileReferenceV2025R0(file.id)
)
[done] = box.hub_items.manage_hub_items_v2025_r0(hub.id, operations=[add]).operations
assert (done.action, done.status, done.item.id) == ("add", 200, file.id)
assert [it.name for it in box.hub_items.get_hub_items_v2025_r0(hub.id).entries] == ["oven-2.bin"]
marker = box.hubs.get_hubs_v2025_r0(limit=1).next_marker
assert [it.title for it in box.hubs.get_hubs_v2025_r0(marker=marker).entries] == ["Ovens"]

collaboration = box.user_collaborations.create_collaboration(
    sdk.CreateCollaborationItem(type=sdk.CreateCollaborationItemTypeField.FOLDER, id=folder.id),
    sdk.CreateCollaborationAccessibleBy(
        sdk.CreateCollaborationAccessibleByTypeField.USER, login="olive.otter@moonbase.example"
    ),
    sdk.CreateCollaborationRole.EDITOR,
)
[listed] = box.list_collaborations.get_folder_collaborations(folder.id).entries
assert listed.accessible_by.name == "Olive Otter"
box.user_collaborations.delete_collaboration_by_id(collaboration.id)

box.files.delete_file_by_id(file.id)
assert box.folders.get_folder_by_id(folder.id).item_collection.total_count == 0
box.folders.delete_folder_by_id(folder.id)
